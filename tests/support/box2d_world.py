"""The Sodarace world in Box2D itself, driven from Python as OpenELM drives it."""

import math

import Box2D


def displacement(walker: dict, steps: int = 1785, drop_height: float = 0.0, ground=None) -> float:
    """`ground` lists points of the surface from right to left; by default it is flat, at −1.948."""
    world = Box2D.b2World(gravity=(0, -25), doSleep=False)
    if ground is None:
        world.CreateStaticBody(position=(0, -11.948)).CreatePolygonFixture(box=(3500, 10))
    else:
        world.CreateStaticBody().CreateChainFixture(vertices_chain=ground)
    xs = [x * 150 / 2.2**2 for x, _ in walker["joints"]]
    ys = [-32 * y for _, y in walker["joints"]]
    places = [
        (x - (min(xs) + max(xs)) / 2, y - min(ys) + drop_height)
        for x, y in zip(xs, ys, strict=True)
    ]
    bodies = []
    for place in places:
        bodies.append(
            world.CreateDynamicBody(position=place, fixedRotation=True, linearDamping=1.1)
        )
        bodies[-1].CreateCircleFixture(
            radius=1.948, density=25, friction=1.0, restitution=0.1, groupIndex=-1
        )
    muscles = []
    for first, second, drive in walker["muscles"]:
        ends = {"bodyA": bodies[first], "bodyB": bodies[second]}
        anchors = {"anchorA": places[first], "anchorB": places[second]}
        link = world.CreateDistanceJoint(**ends, **anchors, frequencyHz=3, dampingRatio=0.3)
        reach, phase = 0.15 * (drive["amplitude"] + 1), 2 * math.pi * drive["phase"]
        muscles.append((link, link.length, reach, phase))
    for step in range(steps):
        for link, length, reach, phase in muscles:
            link.length = length + reach * math.cos(step / 20 + phase)
        world.Step(1 / 60, 10, 10)
    return sum(b.position[0] - x for b, (x, _) in zip(bodies, places, strict=True)) / len(bodies)
