from support.oracle import probes

LAYER = "layer = nn.Linear(4, 2)"
PROBES = [
    *probes(
        LAYER + "; layer.{to('cpu')|cpu()|float()|eval()|train()|requires_grad_()|type(torch.float32)}(x)",
        LAYER + "; layer.{apply(lambda each: None)|to_empty(device='cpu')}(x)",
        LAYER + "; layer.{double()(x.double())|half()(x.half())|bfloat16()(x.bfloat16())}",
        LAYER + "; (layer.cuda() if torch.cuda.is_available() else layer).cpu()(x)",
        LAYER + "; nn.Module.__call__(layer, x) * (2 if layer.training else 1)",
        LAYER + "; layer.{register_forward_hook|register_forward_pre_hook}(lambda *given: None); layer(x)",
        LAYER + "; layer.{register_buffer('kept', x)|register_parameter('kept', nn.Parameter(x))}; layer.kept",
        LAYER + "; [layer(x).to(each.device) for each in layer.parameters()][0]",
        LAYER + "; [layer(x) for name, each in layer.{named_parameters|named_modules}()][0]",
        LAYER + "; [layer(x) for each in layer.modules()][0]",
        "norm = nn.BatchNorm1d(4); [norm(x) for each in norm.{buffers|named_buffers}()][0]",
        "net = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2)); {net|net[:1]|net[0]}(x)",
        "net = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2)); nn.Sequential(*list(net.children())[:-1])(x)",
        "net = nn.Sequential(nn.Linear(4, 3), nn.Linear(4, 2)); [each(x) for _, each in net.named_children()]",
        "net = nn.Sequential(nn.Linear(4, 3)); net.{add_module|register_module}('last', nn.Linear(3, 2)); net(x)",
        "nn.ModuleList([nn.Linear(3, 2), nn.Linear(4, 2)])[1](x)",
        "held = nn.Module(); held.head = nn.Linear(4, 2); torch.jit.annotate(torch.Tensor, held.head(x))",
        "held = nn.ModuleList([nn.ReLU()]) + nn.ModuleList([nn.ReLU()]); held += [nn.Linear(4, 2)]; held[2](x)",
        "nn.Sequential(nn.ReLU(), nn.Linear(4, 2)){._modules['1']|.get_submodule('1')}(x)",
        "nn.ModuleDict(dict(head=nn.Linear(4, 2))){['head']|.head}(x)",
        "{nn.Parameter(x)|nn.Buffer(x)|nn.ParameterList([x[0], x])[1]|nn.ParameterDict(dict(w=x))['w']}",
        "torch.relu(x).new_zeros({torch.Size([2, x.shape[0]])|x.shape.numel()})",
        x="a 4",
    ),
]
