"""Read traced functions against TensorFlow's kernel registry, which lists GPU kernels on any machine."""

import functools

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction
from tensorflow.python.framework import kernels, op_def_registry

from playloop.plugins.jax.bridge import probe

_PLAIN = {"GPU", "DEFAULT"}  # A default kernel serves every device but the CPU.


def trace_only(monkeypatch):
    """From now on functions are traced but not run, and return ones. Returns the set of those called."""
    probe()  # TensorFlow registers XLA's lowerings when it first compiles something.
    called, call = set(), AtomicFunction.call_flat

    def record(function, *arguments):
        if not tf.executing_eagerly():
            return call(function, *arguments)
        called.add(function)
        return [tf.ones(output.shape, output.dtype) for output in function.function_type.flat_outputs]

    monkeypatch.setattr(AtomicFunction, "call_flat", record)
    return called


def operations(functions):
    """Each node of the functions and of all that they call, with whether XLA compiles it."""
    waiting, seen = [(tf.compat.as_str(function.name), False) for function in functions], set()
    while waiting:
        if (entry := waiting.pop()) in seen:
            continue
        seen.add(entry)
        definition = context.context().get_function_def(entry[0])
        xla = entry[1] or ("_XlaMustCompile" in definition.attr and definition.attr["_XlaMustCompile"].b)
        for node in definition.node_def:
            yield node, xla
            for value in node.attr.values():
                waiting += [(inner.name, xla) for inner in (value.func, *value.list.func) if inner.name]


def off_the_gpu(functions):
    """What a GPU could not run, each as the operation and its types."""
    missing = set()
    for node, xla in operations(functions):
        types = _types(node)
        names = ", ".join(tf.as_dtype(dtype).name for dtypes in types.values() for dtype in dtypes)
        if not _has_kernel(node.op, types, {"XLA_GPU_JIT"} if xla else _PLAIN):
            missing.add(f"{node.op}({names}){' under XLA' * xla}")
        # XLA cannot reach a variable that stays on the host.
        touches_variable = node.op.endswith("VariableOp") or node.op.startswith("Resource")
        held = {"dtype": types.get("dtype") or types.get("T", [])}
        if touches_variable and not _has_kernel("VarHandleOp", held, _PLAIN):
            missing.add(f"the variable of {node.op}({names})")
    return sorted(missing)


def _types(node):
    types = {}
    for declared in op_def_registry.get(node.op).attr:
        value = node.attr.get(declared.name, declared.default_value)
        if declared.type in ("type", "list(type)"):
            types[declared.name] = [value.type] if declared.type == "type" else list(value.list.type)
    return types


def _has_kernel(op, types, devices):
    return any(
        kernel.device_type in devices
        and all(
            set(types.get(rule.name, ())) <= set(rule.allowed_values.list.type) for rule in kernel.constraint
        )
        for kernel in _kernels(op)
    )


@functools.cache
def _kernels(op):
    return kernels.get_registered_kernels_for_op(op).kernel
