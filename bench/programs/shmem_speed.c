/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * OpenSHMEM between two PEs. Prints "CASE VALUE UNIT BYTES" for each case,
 * named after the first argument.
 */

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_SIZE (1 << 20)

/* Long against the clock and the scheduler's tick, short against the host's
 * moving the cores. */
#define SECONDS 0.05


typedef struct {
    const char *name;
    void (*step)(size_t size);
    size_t size;
} test_t;

static char *symmetric, *own;


static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + (1e-9 * time.tv_nsec);
}

static void step_put(size_t size)
{
    shmem_putmem(symmetric, own, size, 1);
    shmem_quiet();
}

static void step_get(size_t size)
{
    shmem_getmem(own, symmetric, size, 1);
}

static void step_fetch_add(size_t size)
{
    shmem_long_atomic_fetch_add((long *)symmetric, (long)size, 1);
}

static const test_t tests[] = {{"put", step_put, 8},
                               {"put", step_put, 50000},
                               {"put", step_put, MAX_SIZE},
                               {"get", step_get, 8},
                               {"get", step_get, 50000},
                               {"get", step_get, MAX_SIZE},
                               {"fetch_add", step_fetch_add, 8}};

static void measure(const char *group, const test_t *test)
{
    double seconds = 0;
    long steps;

    /* The shorter passes warm up */
    for (steps = 1; seconds < SECONDS;) {
        steps *= 2;
        seconds = now();
        for (long i = 0; i < steps; ++i) {
            test->step(test->size);
        }
        seconds = now() - seconds;
    }

    printf("%s/%s/%zu %g us %zu\n", group, test->name, test->size,
           1e6 * seconds / steps, steps * test->size);
}

int main(int argc, char **argv)
{
    shmem_init();
    symmetric = shmem_malloc(MAX_SIZE);
    own       = malloc(MAX_SIZE);
    if ((argc != 2) || (shmem_n_pes() != 2) || !symmetric || !own) {
        fputs("usage: oshrun -np 2 shmem_speed GROUP\n", stderr);
        shmem_global_exit(2);
        return 2;
    }

    memset(symmetric, 1, MAX_SIZE);
    memset(own, 1, MAX_SIZE);
    for (size_t i = 0; i < (sizeof(tests) / sizeof(*tests)); ++i) {
        shmem_barrier_all();
        if (shmem_my_pe() == 0) {
            measure(argv[1], &tests[i]);
        }
    }

    shmem_barrier_all();
    free(own);
    shmem_free(symmetric);
    shmem_finalize();
    return 0;
}
