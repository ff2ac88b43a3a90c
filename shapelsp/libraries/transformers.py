"""The plumbing of the transformers package, by what it does to shapes. Its layers and models are read from source."""

from __future__ import annotations

from shapelsp.infer.operations.coercion import NotUnderstood
from shapelsp.infer.operations.context import Call
from shapelsp.infer.operations.registry import EXTENDS, MEMBERS, alias, on_store_attribute, op
from shapelsp.infer.operations.view import View
from shapelsp.infer.values import (
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Class,
    Const,
    Dict,
    External,
    Instance,
    Int,
    Item,
    List,
    Many,
    Number,
    Tuple,
    Value,
    element_of,
    is_none,
    key_of,
)
from shapelsp.infer.values.declarations import OPEN
from shapelsp.libraries.python.standard import decorator
from shapelsp.libraries.torch.modules import LIGHTNING_MODULE, MODULE
from shapelsp.shapes.causes import Why
from shapelsp.shapes.sizes import Size

CONFIG, MODEL, OUTPUT = "transformers.PretrainedConfig", "transformers.PreTrainedModel", "transformers.ModelOutput"
_LAYER = "transformers.modeling_layers.GradientCheckpointingLayer"
_ROPE = "rope_parameters"
_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("return_dict", "use_return_dict"), TRUE),
    **dict.fromkeys(("output_hidden_states", "output_attentions", "is_encoder_decoder", "torchscript"), FALSE),
    "problem_type": NONE,
    "num_labels": Int(2),
    "chunk_size_feed_forward": Int(0),
    "_attn_implementation": Const("eager"),  # all give the same shapes, and this one is written out beside each model
}

alias("transformers.{PreTrainedConfig,configuration_utils.{PretrainedConfig,PreTrainedConfig}}", CONFIG)
alias("transformers.modeling_utils.PreTrainedModel", MODEL)
alias("transformers.{utils,utils.generic,modeling_outputs,file_utils}.ModelOutput", OUTPUT)
alias("transformers.GradientCheckpointingLayer", _LAYER)
alias("transformers.{,generation.,generation.utils.}GenerationMixin", "builtins.object")
EXTENDS.update({MODEL: MODULE, _LAYER: MODULE})

# These add documentation, record outputs, or fill in arguments that have no bearing on a shape.
op(
    "transformers.utils.{,auto_docstring.}auto_docstring",
    "transformers.utils.{,generic.}{can_return_tuple,check_model_inputs,merge_with_config_defaults}",
    "transformers.utils.{,doc.}{add_start_docstrings,add_start_docstrings_to_model_forward,add_end_docstrings}",
    "transformers.utils.{,doc.}{add_code_sample_docstrings,replace_return_docstrings}",
    "transformers.utils.{output_capturing.capture_outputs,deprecation.deprecate_kwarg}",
    "transformers.modeling_rope_utils.dynamic_rope_update",
    "transformers.integrations.{,hub_kernels.}{use_kernel_forward_from_hub,use_kernel_func_from_hub}",
    "huggingface_hub.dataclasses.strict",
)(decorator)


@op(f"{CONFIG}.__init__")
def make_config(call: Call, arguments: Arguments) -> None:
    """A subclass either is a dataclass, or has a constructor that passes on the keywords that it does not know."""
    self = arguments.values[0]
    if not isinstance(self, Instance):
        raise NotUnderstood
    if arguments.open_named:
        call.write(self.attributes, OPEN, NONE)
        return
    extra = dict(arguments.named)
    for name, field in call.fields(self.cls).items():
        if name in extra:
            call.store_attribute(self, name, extra.pop(name))
        elif name not in self.attributes and field.spec.default:
            call.store_attribute(self, name, field.spec.default)
    call.invoke_with(call.attribute(self, "__post_init__"), Arguments((), extra))


@op(f"{CONFIG}.__post_init__")
def finish_config(call: Call, arguments: Arguments) -> None:
    self, named = arguments.values[0], arguments.named
    if not isinstance(self, Instance):
        raise NotUnderstood
    if arguments.open_named:
        call.write(self.attributes, OPEN, NONE)
        return
    for name, value in _DEFAULTS.items():
        if name not in self.attributes and not call.member(self.cls, name):
            call.write(self.attributes, name, value)
    for name, value in named.items():
        call.store_attribute(self, name, value)
    if (labels := named.get("id2label")) is not None:
        call.write(self.attributes, "num_labels", call.invoke(External("builtins.len"), labels))
    if is_none(self.attributes.get(_ROPE, TRUE)) and "rope_scaling" not in named:
        call.write(self.attributes, _ROPE, Dict({"rope_type": Const("default"), "rope_theta": Number()}))


def _synonym(view: View, config: Instance, name: str) -> str | None:
    synonyms = view.member(config.cls, "attribute_map")
    found = key_of(synonyms.entries.known.get(name, NONE)) if isinstance(synonyms, Dict) else None
    return found if isinstance(found, str) and found != name else None


@op(f"{CONFIG}.__getattr__")
def read_synonym(call: Call, self: Value, name: str) -> Value:
    synonym = _synonym(call, self, name) if isinstance(self, Instance) else None
    return (synonym and isinstance(self, Instance) and self.attributes.get(synonym)) or call.unknown(
        Why.ATTRIBUTE(f"the attribute `{name}` has no known value")
    )


@on_store_attribute
def _write_synonym(call: Call, target: Value, name: str, value: Value) -> None:
    if isinstance(target, Instance) and CONFIG in call.ancestry(target.cls).external:
        if synonym := _synonym(call, target, name):
            call.write(target.attributes, synonym, value)


# Older releases set many more by themselves, but none that a model reads as a size.
MEMBERS[CONFIG] = lambda call, self, name: name.startswith("_") or bool(_synonym(call, self, name))
MEMBERS[_LAYER] = lambda call, self, name: name == "gradient_checkpointing"


@op(f"{MODEL}.__init__")
def make_model(call: Call, self: Value, config: Item, *others: object, **options: object) -> None:
    call.store_attribute(self, "config", element_of(config))


@op(f"{MODEL}.{{post_init,init_weights,tie_weights,warn_if_padding_and_no_attention_mask}}", f"{OUTPUT}.__post_init__")
def leave_shapes(call: Call, *values: object, **options: object) -> None:
    return None


@op(f"{MODEL}.from_pretrained", f"{LIGHTNING_MODULE}.load_from_checkpoint")
def load(call: Call, cls: Value, *others: object, **options: object) -> Value:
    """Its sizes are in a file, so only its class is known."""
    if not isinstance(cls, Class):
        raise NotUnderstood
    return Instance(cls, label=f"{cls.name}[]")


@op(f"{MODEL}.get_head_mask")
def head_mask(call: Call, self: object, head_mask: Value, num_hidden_layers: Size, *others: object) -> Value:
    return List([Many(NONE, num_hidden_layers)]) if is_none(head_mask) else call.unknown()


@op(f"{OUTPUT}.to_tuple")
def outputs(call: Call, self: Value) -> Value:
    """Those that are not None. The tuple is exact up to the first that may be."""
    if not isinstance(self, Instance):
        raise NotUnderstood
    items: list[Item] = []
    for name in call.fields(self.cls):
        value = call.attribute(self, name)
        if (is_absent := call.decided(call.is_none(value))) is None:
            return Tuple((*items, Many(call.unknown(Why.CONTAINER("an output may be missing")))))
        items += [] if is_absent else [value]
    return Tuple(tuple(items))


@op(f"{OUTPUT}.__getitem__")
def output(call: Call, self: Value, k: Value) -> Value:
    name = key_of(k)
    return call.attribute(self, name) if isinstance(name, str) else call.subscript(outputs(call, self), k)


@op("transformers.activations.{ACT2FN.__getitem__,get_activation}")
def activation(call: Call, name: object) -> Value:
    """All of them are elementwise."""
    return call.invoke(External("torch.nn.GELU"))


alias("transformers.activations.{gelu,gelu_new,gelu_fast,gelu_python,quick_gelu,silu,mish}", "torch.nn.functional.gelu")


@op("transformers.modeling_utils.ALL_ATTENTION_FUNCTIONS.get_interface")
def attention_function(call: Call, attn_implementation: object, default: Value) -> Value:
    return default


@op("transformers.masking_utils.create_{causal,bidirectional,sliding_window_causal,chunked_causal}_mask")
def attention_mask(call: Call, *values: object, **options: object) -> Value:
    """A mask changes no shape, and each of these gives None where the kernel needs none."""
    return NONE
