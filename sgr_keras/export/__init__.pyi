from .any_format import export_model as export_model
from .benchmarking import benchmark as benchmark
from .check import ExportRefused as ExportRefused
from .gpu import gpu_problems as gpu_problems
from .report import ExportReport as ExportReport
from .savedmodel import export_savedmodel as export_savedmodel
from .tflite import export_tflite as export_tflite
