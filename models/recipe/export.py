"""Export of a fine-tuned encoder as an int8 ONNX graph for unpadded input."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from training import StarterNetwork

from tsa_desktop.ml.encoder import MAX_SEQUENCE_LENGTH


class _GraphBuilder:
    """Builds BERT from onnxruntime's fused operators, without padding or an attention mask."""

    def __init__(self, backbone: nn.Module) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.config = backbone.config
        hidden = self._add_embeddings(backbone.embeddings)
        for layer in backbone.encoder.layer:
            hidden = self._add_layer(layer, hidden)
        self.nodes.append(helper.make_node("Identity", [hidden], ["last_hidden_state"]))

    def build_model(self) -> onnx.ModelProto:
        """Return the graph as an ONNX model."""
        hidden_size = self.config.hidden_size
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
            [
                helper.make_tensor_value_info(
                    "last_hidden_state", TensorProto.FLOAT, ["texts", "tokens", hidden_size]
                )
            ],
            self.initializers,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def _add_node(
        self, op_type: str, *inputs: str | Tensor | np.ndarray, **attributes: object
    ) -> str:
        input_names = []
        for value in inputs:
            if not isinstance(value, str):
                array = value.numpy(force=True) if isinstance(value, Tensor) else value
                value = f"weight{len(self.initializers)}"
                self.initializers.append(
                    numpy_helper.from_array(np.ascontiguousarray(array), value)
                )
            input_names.append(value)
        output_name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(op_type, input_names, [output_name], output_name, **attributes)
        )
        return output_name

    def _add_embeddings(self, embeddings: nn.Module) -> str:
        word_vectors = embeddings.word_embeddings.weight.numpy(force=True)
        scales = np.abs(word_vectors).max(axis=1, keepdims=True) / 127
        quantized = self._add_node(
            "Gather", np.rint(word_vectors / scales).astype(np.int8), "input_ids"
        )
        vectors = self._add_node(
            "Mul",
            self._add_node("Cast", quantized, to=TensorProto.FLOAT),
            self._add_node("Gather", scales, "input_ids"),
        )
        positions = embeddings.position_embeddings.weight[:MAX_SEQUENCE_LENGTH]
        positions = positions + embeddings.token_type_embeddings.weight[0]
        length = self._add_node("Shape", "input_ids", start=1)
        sliced_positions = self._add_node("Slice", positions, np.array([0]), length)
        norm = embeddings.LayerNorm
        total = self._add_node("Add", vectors, sliced_positions)
        return self._add_node("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _add_layer(self, layer: nn.Module, hidden: str) -> str:
        attention = layer.attention.self
        projections = (attention.query, attention.key, attention.value)
        attended = self._add_node(
            "Attention",
            hidden,
            np.concatenate([projection.weight.numpy(force=True) for projection in projections]).T,
            np.concatenate([projection.bias.numpy(force=True) for projection in projections]),
            num_heads=self.config.num_attention_heads,
            domain="com.microsoft",
        )
        hidden = self._add_output_block(layer.attention.output, attended, hidden)
        return self._add_output_block(
            layer.output,
            self._add_node(
                "Gelu", self._add_dense(layer.intermediate.dense, hidden), domain="com.microsoft"
            ),
            hidden,
        )

    def _add_dense(self, dense: nn.Linear, hidden: str) -> str:
        return self._add_node("Add", self._add_node("MatMul", hidden, dense.weight.T), dense.bias)

    def _add_output_block(self, block: nn.Module, hidden: str, residual: str) -> str:
        total = self._add_node("Add", self._add_dense(block.dense, hidden), residual)
        norm = block.LayerNorm
        return self._add_node("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)


def export_encoder(network: StarterNetwork, output_directory: Path) -> None:
    """Write the tokenizer and quantized encoder of `network` to `output_directory`.

    Weights use seven bits, because eight overflow on x86 processors without VNNI.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    network.tokenizer.backend_tokenizer.save(str(output_directory / "tokenizer.json"), pretty=False)
    with TemporaryDirectory() as temporary_directory:
        float_model_path = Path(temporary_directory) / "float.onnx"
        onnx.save(_GraphBuilder(network.body).build_model(), float_model_path)
        quantize_dynamic(
            float_model_path,
            output_directory / "model.onnx",
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )
