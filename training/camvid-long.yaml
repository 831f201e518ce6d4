# The model in saved_models/camvid: camvid.yaml for longer, with stronger augmentation.
graph: camvid
output_stride: 32
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 90
  batch_size: 4
  crop: 288x384
  scale: [0.7, 1.7]
  colour: 0.3
  learning_rate: 8e-3
  backbone_rate: 0.04
  weight_decay: 0.02
  freeze_layers: 3
  validate_every: 15
