"""What runs in child processes. The app never imports these modules: they are heavy."""

import os

# onnxruntime reports its use to Microsoft, unless told before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
