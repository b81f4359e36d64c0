"""The C and Java exports: processor time for one row, and the flash that 50 rules take.

    python benchmarks/compiled.py

Each program calls `predict` on 1,000 rows in turn, and reports its best of ten rounds. The flash
is what `predict` adds to an empty program, with the arithmetic that it links in.
"""

import subprocess
import tempfile
from pathlib import Path

from generated_rules import NUMBERS, TEXTS, VALUES, rule_set
from harness import print_table

C = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "rules.h"
static rules_row rows[1000];
static const char *texts[] = {%(values)s};
static double number(void) { return rand() %% 20 ? rand() %% 10000 / 100.0 : NAN; }
static const char *text(void) { return rand() %% 20 ? texts[rand() %% 6] : NULL; }
const char *volatile answer;
int main(void) {
    double best = INFINITY;
    for (int i = 0; i < 1000; i++) rows[i] = (rules_row){%(cells)s};
    for (int round = 0; round < 10; round++) {
        clock_t start = clock();
        for (int i = 0; i < 20000; i++) answer = rules_predict(&rows[i %% 1000]);
        best = fmin(best, (clock() - start) * 1e6 / CLOCKS_PER_SEC / 20000);
    }
    printf("%%.2g", best);
}
"""
JAVA = """
public class Main {
    static final java.util.Random RANDOM = new java.util.Random(1);
    static final String[] TEXTS = {%(values)s};
    static volatile String answer;
    static boolean known() { return RANDOM.nextInt(20) > 0; }
    static double number() { return known() ? RANDOM.nextInt(10000) / 100.0 : Double.NaN; }
    static String text() { return known() ? new String(TEXTS[RANDOM.nextInt(6)]) : null; }
    public static void main(String[] arguments) throws Exception {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        Rules.Row[] rows = new Rules.Row[1000];
        for (int i = 0; i < 1000; i++) rows[i] = new Rules.Row(%(cells)s);
        double best = Double.POSITIVE_INFINITY;
        for (int round = 0; round < 10; round++) {
            long start = clock.getCurrentThreadCpuTime();
            for (int i = 0; i < 20000; i++) answer = Rules.predict(rows[i %% 1000]);
            best = Math.min(best, (clock.getCurrentThreadCpuTime() - start) / 2e7);
        }
        System.out.printf(java.util.Locale.ROOT, "%%.2g", best);
    }
}
"""
FIRMWARE = """
#include "rules.h"
rules_row row;
const char *volatile answer;
int main(void) { answer = %s; }
"""
BLANKS = {
    "values": ", ".join(f'"{value}"' for value in VALUES),
    "cells": ", ".join(["number()"] * len(NUMBERS) + ["text()"] * len(TEXTS)),
}
CORES = {
    "Cortex-M0+": "-mcpu=cortex-m0plus",
    "Cortex-M4": "-mcpu=cortex-m4",
    "Cortex-M7 with doubles in hardware": "-mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16",
}


def run(folder, command):
    return subprocess.run(
        command.split(), cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def microseconds(folder, size):
    rules = rule_set(size)
    (folder / "rules.h").write_text(rules.export("c"))
    (folder / "Rules.java").write_text(rules.export("java"))
    (folder / "main.c").write_text(C % BLANKS)
    (folder / "Main.java").write_text(JAVA % BLANKS)
    run(folder, "gcc -O2 main.c -o main -lm")
    run(folder, "javac Main.java Rules.java")
    # With -Xbatch, the rounds do not end while the JIT is still at work.
    return size, run(folder, "./main"), run(folder, "java -Xbatch Main")


def flash(folder, flags, answer):
    (folder / "firmware.c").write_text(FIRMWARE % answer)
    linking = "--specs=nano.specs --specs=nosys.specs -Wl,--gc-sections -lm"
    run(folder, f"arm-none-eabi-gcc -Os -mthumb {flags} firmware.c {linking}")
    code, data, *_ = run(folder, "arm-none-eabi-size a.out").splitlines()[1].split()
    return int(code) + int(data)


def sizes(folder):
    (folder / "rules.h").write_text(rule_set(50).export("c"))
    for core, flags in CORES.items():
        yield core, f"{flash(folder, flags, 'rules_predict(&row)') - flash(folder, flags, '0'):,}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(["Core", "Bytes of flash"], sizes(Path(name)))
        times = (microseconds(Path(name), size) for size in (50, 500))
        print_table(["Rules", "C, µs", "Java, µs"], times)
