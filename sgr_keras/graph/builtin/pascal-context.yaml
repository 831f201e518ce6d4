source: >-
  PASCAL-Context: classes by Mottaghi et al. (2014). Their places in COCO-Stuff's groups (Caesar, Uijlings and
  Ferrari 2018) are model-labelled.
classes: [aeroplane, bag, bed, bedclothes, bench, bicycle, bird, boat, book, bottle, building, bus, cabinet,
  car, cat, ceiling, chair, cloth, computer, cow, cup, curtain, dog, door, fence, floor, flower, food, grass,
  ground, horse, keyboard, light, motorbike, mountain, mouse, person, plate, platform, pottedplant, road,
  rock, sheep, shelves, sidewalk, sign, sky, snow, sofa, table, track, train, tree, truck, tvmonitor, wall,
  water, window, wood]
hierarchy:
  things:
    indoor-super-things:
      electronic-things: [computer, keyboard, mouse, tvmonitor]
      furniture-things: [bed, chair, door, pottedplant, sofa, window]
      indoor-things: [book]
      kitchen-things: [bottle, cup, plate]
    outdoor-super-things:
      accessory-things: [bag]
      animal-things: [bird, cat, cow, dog, horse, sheep]
      outdoor-things: [bench, sign]
      person-things: [person]
      vehicle-things: [aeroplane, bicycle, boat, bus, car, motorbike, train, truck]
  stuff:
    indoor-super-stuff:
      ceiling-stuff: [ceiling]
      floor-stuff: [floor]
      food-stuff: [food]
      furniture-stuff: [cabinet, light, shelves, table]
      textile-stuff: [bedclothes, cloth, curtain]
      wall-stuff: [wall]
    outdoor-super-stuff:
      building-stuff: [building]
      ground-stuff: [ground, platform, road, sidewalk, snow, track]
      plant-stuff: [flower, grass, tree]
      sky-stuff: [sky]
      solid-stuff: [mountain, rock, wood]
      structural-stuff: [fence]
      water-stuff: [water]
