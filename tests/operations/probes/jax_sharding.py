"""On one device. `test_sharding.py` has eight."""

from support.oracle import probes

MESH = "m = jax.make_mesh((1,), ('d',), (jax.sharding.AxisType.Auto,)); s = jax.NamedSharding(m, jax.P('d')); "
SPECS = "mesh=m, in_specs=jax.P('d'), out_specs=jax.P('d')"

PROBES = [
    *probes(
        "jax.vmap(lambda v: lax.{psum|pmean|pmax|pmin}(v, 'i'), axis_name='i')(x)",
        "jax.vmap(lambda v: lax.axis_index('i'), axis_name='i')(x)",
        "jax.vmap(lambda v: lax.ppermute(v, 'i', [(0, 1), (1, 0)]), axis_name='i')(x[:2])",
        "jax.vmap(lambda v: lax.pshuffle(v, 'i', [1, 0]), axis_name='i')(x[:2])",
        "jax.vmap(lambda v: lax.all_gather(v, 'i'{|, axis=1, tiled=True}), axis_name='i')(x)",
        "jax.vmap(lambda v: jnp.ones(lax.axis_size('i')), axis_name='i')(x)",
        "jax.vmap(lambda v: lax.psum_scatter(v, 'i'{|, tiled=True}), axis_name='i')(x[:3, :3])",
        "jax.vmap(lambda v: lax.all_to_all(v, 'i', 0, 1{|, tiled=True}), axis_name='i')(x)",
        "jax.vmap(lambda v: lax.pswapaxes(v, 'i', 0), axis_name='i')(x)",
        x="3 3 b",
        refusals=False,
    ),
    *probes(
        MESH + "lax.with_sharding_constraint(x, s)",
        MESH + "{jax|nnx}.shard_map(lambda v: v.T, " + SPECS + ")(x)",
        MESH + "from jax.experimental.shard_map import shard_map; shard_map(lambda v: v.T, " + SPECS + ")(x)",
        MESH + "jax.shard_map(lambda v: lax.pbroadcast(v, 'd', 0), " + SPECS + ")(x)",
        MESH + "jax.shard_map(lambda v: lax.pcast(jnp.ones(v.shape), 'd', to='varying'), " + SPECS + ")(x)",
        "jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((2,), ('d',))); x",
        "jax.sharding.reshard(x, jax.NamedSharding(jax.make_mesh((1,), ('d',)), jax.P('d')))",
        "from jax.experimental import mesh_utils; devices = mesh_utils.create_device_mesh((1, 1), jax.devices()[:1]); "
        "jnp.zeros(jax.sharding.Mesh(devices, ('d', 'm')).shape['m']) + x",
        x="a b",
    ),
    *probes(
        MESH + "jax.make_array_from_callback((2, 3), s, lambda index: np.zeros((2, 3))).astype(jnp.float32)",
        "jnp.zeros(jax.{device_count|local_device_count}())",
        "jax.set_mesh(None); jnp.zeros(2)",
        "jnp.zeros(len(jax.local_devices()))",
        data=True,
    ),
]
