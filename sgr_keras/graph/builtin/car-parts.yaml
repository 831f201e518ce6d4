source: >-
  Car parts: classes by Pasupa, Kittiworapanya, Hongngern and Woraratpanya (2021). The groups are
  model-labelled: by kind of part first, then by place on the car.
classes: [background, back_bumper, back_glass, back_left_door, back_left_light, back_right_door,
  back_right_light, front_bumper, front_glass, front_left_door, front_left_light, front_right_door,
  front_right_light, hood, left_mirror, right_mirror, tailgate, trunk, wheel]
hierarchy:
  background:
  car part:
    door:
      front_door: [front_left_door, front_right_door]
      back_door: [back_left_door, back_right_door]
    light:
      front_light: [front_left_light, front_right_light]
      back_light: [back_left_light, back_right_light]
    bumper: [front_bumper, back_bumper]
    glass: [front_glass, back_glass]
    mirror: [left_mirror, right_mirror]
    lid:
      hood:
      back_lid: [tailgate, trunk]
    wheel:
