source: >-
  ADE20K: classes by Zhou et al. (2017). Their places in COCO-Stuff's groups (Caesar, Uijlings and Ferrari
  2018) are model-labelled.
classes: [wall, building, sky, floor, tree, ceiling, road, bed, windowpane, grass, cabinet, sidewalk, person,
  earth, door, table, mountain, plant, curtain, chair, car, water, painting, sofa, shelf, house, sea, mirror,
  rug, field, armchair, seat, fence, desk, rock, wardrobe, lamp, bathtub, railing, cushion, base, box, column,
  signboard, chest of drawers, counter, sand, sink, skyscraper, fireplace, refrigerator, grandstand, path,
  stairs, runway, case, pool table, pillow, screen door, stairway, river, bridge, bookcase, blind,
  coffee table, toilet, flower, book, hill, bench, countertop, stove, palm, kitchen island, computer,
  swivel chair, boat, bar, arcade machine, hovel, bus, towel, light, truck, tower, chandelier, awning,
  streetlight, booth, television, airplane, dirt track, apparel, pole, land, bannister, escalator, ottoman,
  bottle, buffet, poster, stage, van, ship, fountain, conveyer belt, canopy, washer, plaything, swimming pool,
  stool, barrel, basket, waterfall, tent, bag, minibike, cradle, oven, ball, food, step, tank, trade name,
  microwave, pot, animal, bicycle, lake, dishwasher, screen, blanket, sculpture, hood, sconce, vase,
  traffic light, tray, ashcan, fan, pier, crt screen, plate, monitor, bulletin board, shower, radiator, glass,
  clock, flag]
hierarchy:
  things:
    indoor-super-things:
      appliance-things: [sink, fireplace, refrigerator, stove, washer, oven, microwave, dishwasher, hood, fan,
        radiator]
      electronic-things: [computer, arcade machine, television, screen, crt screen, monitor]
      furniture-things: [bed, door, chair, sofa, mirror, armchair, seat, desk, lamp, bathtub, pool table,
        screen door, coffee table, toilet, swivel chair, chandelier, ottoman, stool, cradle, sconce, shower]
      indoor-things: [painting, box, book, poster, plaything, barrel, basket, pot, sculpture, vase,
        bulletin board, clock]
      kitchen-things: [bottle, tray, plate, glass]
    outdoor-super-things:
      accessory-things: [bag]
      animal-things: [animal]
      outdoor-things: [signboard, bench, streetlight, pole, fountain, tank, trade name, traffic light, ashcan,
        flag]
      person-things: [person]
      sports-things: [ball]
      vehicle-things: [car, boat, bus, truck, airplane, van, ship, minibike, bicycle]
  stuff:
    indoor-super-stuff:
      ceiling-stuff: [ceiling]
      floor-stuff: [floor]
      food-stuff: [food]
      furniture-stuff: [cabinet, table, shelf, wardrobe, base, chest of drawers, counter, stairs, case,
        stairway, bookcase, countertop, kitchen island, bar, light, escalator, buffet, conveyer belt, step]
      textile-stuff: [curtain, rug, cushion, pillow, towel, awning, apparel, canopy, blanket]
      wall-stuff: [wall]
      window-stuff: [windowpane, blind]
    outdoor-super-stuff:
      building-stuff: [building, house, skyscraper, grandstand, bridge, hovel, tower, booth, tent, pier]
      ground-stuff: [road, sidewalk, earth, field, sand, path, runway, dirt track, land, stage]
      plant-stuff: [tree, grass, plant, flower, palm]
      sky-stuff: [sky]
      solid-stuff: [mountain, rock, hill]
      structural-stuff: [fence, railing, column, bannister]
      water-stuff: [water, sea, river, swimming pool, waterfall, lake]
