# MobileNetV4 on CamVid, whose int8 file is about twice as fast as the shipped one.
# It trains on the validation photos too, so only the test split can score it.
graph: camvid
backbone: mobilenetv4_small
teacher: dinov2_small
size: 384x512
train_on_validation: true
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 68
  batch_size: 4
  crop: 288x384
  scale: [0.65, 1.6]
  colour: 0.35
  learning_rate: 8e-3
  backbone_rate: 0.01
  weight_decay: 0.03
  freeze_layers: 3
  freeze_wide_kernels: true
  validate_every: 68
