from support.oracle import probes

# These wrappers and controls must leave shapes as they are.
PROBES = [
    *probes(
        "{torch.compile(lambda y: y[0], backend='eager')|torch._dynamo.optimize('eager')(lambda y: y[0])}(x)",
        "layer = nn.Linear(4, 2); layer.compile(backend='eager'); layer(x)",
        "torch.{compiler.disable|compiler.allow_in_graph|compiler.assume_constant_result}(lambda y: y[0])(x)",
        "torch.{_dynamo.forbid_in_graph|jit.ignore|jit.unused|compiler.set_stance('default')}(lambda y: y[0])(x)",
        "torch.{compiler.is_compiling|compiler.is_dynamo_compiling|compiler.is_exporting|jit.is_scripting}(); x",
        "{torch.jit.script(nn.Flatten(0))|torch.jit.trace(nn.Flatten(0), x)}(x)",
        "torch.export.export(nn.Flatten(0), (x,)).module()(x)",
        "torch.cond(x.sum() > 0, lambda y: y.sum(0), lambda y: y.mean(0), (x,))",
        "torch.relu(x).as_subclass(torch.Tensor)",
        x="a 4",
    ),
]
