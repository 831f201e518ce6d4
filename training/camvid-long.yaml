# The model in saved_models/camvid: camvid.yaml for longer, with stronger augmentation.
# It trains on the validation photos too, so only the test split can score it.
version: 1
graph: camvid
output_stride: 32
train_on_validation: true
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 170
  batch_size: 4
  crop: 288x384
  scale: [0.7, 1.7]
  colour: 0.3
  learning_rate: 8e-3
  backbone_rate: 0.04
  weight_decay: 0.02
  freeze_layers: 3
  validate_every: 34
