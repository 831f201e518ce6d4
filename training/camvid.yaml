# The default mobile model on CamVid, in minutes. With `--variant none --set decoder=lraspp` or
# `decoder=deeplabv3plus`, it trains the heads that the default is compared with.
graph: camvid
output_stride: 32
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 12
  batch_size: 4
  crop: 288x384
  scale: [0.8, 1.4]
  learning_rate: 8e-3
  backbone_rate: 0.025
  freeze_layers: 3
  validate_every: 6
