from shapelsp.libraries.jax.hazards.events import KeyReuse
from shapelsp.rules.hazards import hazard_rule

RULE = hazard_rule(
    "key-reuse",
    KeyReuse,
    """\
One JAX random key is consumed twice.

A key determines its random numbers, so two draws from it are identical or correlated, and nothing fails. This is
followed into callees and around loops. A draw from a key that has also been split is a warning, and so is one key given
twice to the same helper, which may be a replay. `fold_in` does not consume a key, and `jax.random.clone(key)` says that
a second use is meant. Tests, which repeat draws on purpose, are let be.

## Bad

```python
import jax

key = jax.random.key(0)
query = jax.random.normal(key, (4, 4))
value = jax.random.normal(key, (4, 4))
```

## Good

```python
import jax

query_key, value_key = jax.random.split(jax.random.key(0))
query = jax.random.normal(query_key, (4, 4))
value = jax.random.normal(value_key, (4, 4))
```
""",
)
