# Adapts the shipped model to under half of its pixels, for about half of YOLO26n-sem's time.
init: ../saved_models/camvid/model.keras
graph: camvid
size: 192x384
fit: stretch
train_on_validation: true
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 30
  batch_size: 4
  crop: 160x320
  scale: [0.8, 1.5]
  colour: 0.35
  learning_rate: 4e-3
  backbone_rate: 0.05
  weight_decay: 0.02
  freeze_layers: 3
  freeze_wide_kernels: true
  validate_every: 30
