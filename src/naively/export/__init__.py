"""The model's tables as SQL and ONNX."""
