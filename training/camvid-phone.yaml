# Adapts the shipped model to three quarters of its pixels, which brings it within YOLO26n-sem's time.
# Poles and people are thin and upright, so it gives up rows rather than columns.
init: ../saved_models/camvid/model.keras
graph: camvid
size: 288x448
fit: stretch
train_on_validation: true
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 30
  batch_size: 4
  crop: 224x352
  scale: [0.75, 1.5]
  colour: 0.35
  learning_rate: 3e-3
  backbone_rate: 0.05
  weight_decay: 0.02
  freeze_layers: 3
  freeze_wide_kernels: true
  validate_every: 30
