"""Writes shapes made of random prologues, bodies and epilogues. usage: random_shapes.py OUT.S"""

import itertools
import random
import sys
from pathlib import Path

SEEDS = [*range(12), *range(100, 112)]
FUNCTIONS_PER_SHAPE = 6
CALLEE_SAVED = ["rbx", "rbp", "r12", "r13", "r14", "r15"]
labels = (f".L{number}" for number in itertools.count())


class Function:
    def __init__(self, rng, callee):
        self.rng = rng
        self.code, self.out_of_line, self.epilogue = [], [], []
        self.spare = rng.sample(CALLEE_SAVED, len(CALLEE_SAVED))
        self.scratch = []
        self.is_aligned = False
        steps = [self.push, self.push, self.reserve, self.save_by_mov, self.anchor]
        for step in rng.choices(steps, k=rng.randrange(6)):
            step()
        if not self.is_aligned:
            self.build(["push rax"], ["pop rcx"], 8)
        is_tail_call = rng.random() < 0.2
        self.pieces()
        if not is_tail_call:
            self.transfer("call", callee)
        self.pieces()
        if rng.random() < 0.3:
            self.jump_out_of_line()
        self.code += self.epilogue
        if is_tail_call:
            self.transfer("jmp", callee)
        else:
            self.code += rng.choice([["ret"]] * 4 + [["pop rdx", "jmp rdx"], ["rep ret"]])
        self.code += self.out_of_line + rng.choice([[], ["int3"], [".p2align 4"], [".long 0"]])

    def build(self, prologue, epilogue, size):
        self.code += prologue
        self.epilogue[:0] = epilogue
        self.is_aligned ^= size % 16 == 8

    def take_register(self):
        self.scratch.append(self.spare.pop())
        return self.scratch[-1]

    def push(self):
        register = self.take_register()
        self.build([f"push {register}"], [f"pop {register}"], 8)

    def reserve(self):
        size = 8 * self.rng.randrange(1, 40)
        grow = [f"sub rsp, {size}", f"add rsp, -{size}", f"lea rsp, [rsp - {size}]"]
        shrink = [f"add rsp, {size}", f"sub rsp, -{size}", f"lea rsp, [rsp + {size}]"]
        self.build([self.rng.choice(grow)], [self.rng.choice(shrink)], size)

    def save_by_mov(self):
        register, size = self.take_register(), 8 * self.rng.randrange(1, 12)
        slot = f"[rsp + {self.rng.randrange(0, size, 8)}]"
        prologue = [f"sub rsp, {size}", f"mov {slot}, {register}"]
        self.build(prologue, [f"mov {register}, {slot}", f"add rsp, {size}"], size)

    def anchor(self):
        """Keeps the stack pointer in a register, and then moves it by an unknown amount."""
        register, offset = self.spare.pop(), self.rng.choice([0, 0, 16, 128])
        prologue = [f"push {register}", f"lea {register}, [rsp - {offset}]"]
        epilogue = [f"lea rsp, [{register} + {offset}]", f"pop {register}"]
        self.build(prologue, epilogue, 8)
        if self.rng.random() < 0.5:
            self.code += ["and rsp, -32"]
            self.is_aligned = True
        else:
            self.code += ["mov eax, edi", "and eax, 3", "shl eax, 4", "sub rsp, rax"]

    def transfer(self, how, target):
        ways = [[f"{how} {target}"], [f"mov r11d, offset {target}", f"{how} r11"]]
        self.code += self.rng.choice(ways)

    def pieces(self):
        kinds = [self.spoil, self.loop, self.call_with_arguments, self.switch, self.never_taken]
        for piece in self.rng.choices(kinds, k=self.rng.randrange(3)):
            piece()

    def spoil(self):
        for register in self.scratch:
            ways = [f"spoil {register}", f"mov {register}, rsp", f"mov {register}, 3"]
            self.code.append(self.rng.choice(ways))

    def loop(self):
        top = next(labels)
        self.code += ["mov ecx, 2", f"{top}: dec ecx", f"jnz {top}"]

    def call_with_arguments(self):
        self.code += ["push rdi", "push 5", "call leaf", "add rsp, 16"]

    def switch(self):
        table, even, odd = next(labels), next(labels), next(labels)
        self.code += ["mov eax, edi", "and eax, 1", f"jmp [{table} + rax * 8]"]
        self.code += [f"{even}: work", f"{odd}:"]
        self.out_of_line += [f"{table}: .quad {even}, {odd}"]

    def never_taken(self):
        failure = next(labels)
        self.code += ["test rsp, rsp", f"js {failure}"]
        self.out_of_line += [f"{failure}: call escape"]

    def jump_out_of_line(self):
        rest = next(labels)
        self.code += [f"jmp {rest}", *self.out_of_line, f"{rest}:"]
        self.out_of_line = []


def shape(seed):
    rng = random.Random(seed)
    names = [f"random_{seed}_{index}" for index in range(FUNCTIONS_PER_SHAPE)]
    # The test interrupts a shape of this name with signals.
    yield f"shape {'interrupted' if seed % 4 == 3 else 'random'}_{seed}"
    for name, callee in zip(names, [*names[1:], "descend"], strict=True):
        yield f"{name}:"
        yield from Function(rng, callee).code


lines = ['#include "shape.h"', *(line for seed in SEEDS for line in shape(seed))]
Path(sys.argv[1]).write_text("\n".join(lines) + "\n")
