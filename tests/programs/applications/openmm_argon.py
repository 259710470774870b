"""openmm_argon.py [STEPS]: OpenMM simulates a box of 4,096 argon atoms."""

import itertools
import sys
import time

import openmm

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100
SIDE, SPACING_NM = 16, 0.38
system, force = openmm.System(), openmm.NonbondedForce()
force.setNonbondedMethod(openmm.NonbondedForce.CutoffPeriodic)
system.addForce(force)
box = SIDE * SPACING_NM
system.setDefaultPeriodicBoxVectors((box, 0, 0), (0, box, 0), (0, 0, box))
places = [openmm.Vec3(*cell) * SPACING_NM for cell in itertools.product(range(SIDE), repeat=3)]
for _ in places:
    system.addParticle(39.9)
    force.addParticle(0, 0.34, 1.0)

start = time.perf_counter()
integrator = openmm.VerletIntegrator(0.004)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
context.setPositions(places)
context.setVelocitiesToTemperature(90, 1)
integrator.step(1)
ready = time.perf_counter()
integrator.step(steps - 1)
print("energy:", context.getState(getEnergy=True).getPotentialEnergy())
print(f"set-up: {ready - start:.3f} s, steps: {time.perf_counter() - ready:.3f} s", file=sys.stderr)
