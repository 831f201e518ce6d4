source: >-
  CIFAR-100: classes and their 20 superclasses by Krizhevsky (2009). The groups above those are
  model-labelled.
classes: [apple, aquarium_fish, baby, bear, beaver, bed, bee, beetle, bicycle, bottle, bowl, boy, bridge, bus,
  butterfly, camel, can, castle, caterpillar, cattle, chair, chimpanzee, clock, cloud, cockroach, couch, crab,
  crocodile, cup, dinosaur, dolphin, elephant, flatfish, forest, fox, girl, hamster, house, kangaroo,
  keyboard, lamp, lawn_mower, leopard, lion, lizard, lobster, man, maple_tree, motorcycle, mountain, mouse,
  mushroom, oak_tree, orange, orchid, otter, palm_tree, pear, pickup_truck, pine_tree, plain, plate, poppy,
  porcupine, possum, rabbit, raccoon, ray, road, rocket, rose, sea, seal, shark, shrew, skunk, skyscraper,
  snail, snake, spider, squirrel, streetcar, sunflower, sweet_pepper, table, tank, telephone, television,
  tiger, tractor, train, trout, tulip, turtle, wardrobe, whale, willow_tree, wolf, woman, worm]
hierarchy:
  animal:
    land mammal:
      large_carnivores: [bear, leopard, lion, tiger, wolf]
      large_omnivores_and_herbivores: [camel, cattle, chimpanzee, elephant, kangaroo]
      medium_mammals: [fox, porcupine, possum, raccoon, skunk]
      small_mammals: [hamster, mouse, rabbit, shrew, squirrel]
    aquatic animal:
      aquatic_mammals: [beaver, dolphin, otter, seal, whale]
      fish: [aquarium_fish, flatfish, ray, shark, trout]
    invertebrate:
      insects: [bee, beetle, butterfly, caterpillar, cockroach]
      non-insect_invertebrates: [crab, lobster, snail, spider, worm]
    reptiles: [crocodile, dinosaur, lizard, snake, turtle]
    people: [baby, boy, girl, man, woman]
  plant:
    flowers: [orchid, poppy, rose, sunflower, tulip]
    fruit_and_vegetables: [apple, mushroom, orange, pear, sweet_pepper]
    trees: [maple_tree, oak_tree, palm_tree, pine_tree, willow_tree]
  man-made object:
    household item:
      food_containers: [bottle, bowl, can, cup, plate]
      household_electrical_devices: [clock, keyboard, lamp, telephone, television]
      household_furniture: [bed, chair, couch, table, wardrobe]
    vehicle:
      vehicles_1: [bicycle, bus, motorcycle, pickup_truck, train]
      vehicles_2: [lawn_mower, rocket, streetcar, tank, tractor]
  outdoor scene:
    large_man-made_outdoor_things: [bridge, castle, house, road, skyscraper]
    large_natural_outdoor_scenes: [cloud, forest, mountain, plain, sea]
