# CamVid in under 40 minutes of one core, which is the time that the peers in docs/figures.md were given.
# It trains on the validation photos too, so only the test split can score it.
graph: camvid
train_on_validation: true
keep: last
frozen: {epochs: 0}
finetune:
  epochs: 44
  batch_size: 4
  crop: 288x384
  scale: [0.7, 1.7]
  colour: 0.3
  learning_rate: 8e-3
  backbone_rate: 0.04
  weight_decay: 0.02
  freeze_layers: 3
  freeze_wide_kernels: true
  validate_every: 44
