/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Rank 0 locks the last rank's window, and puts, gets, flushes and does atomics
 * on it. That rank computes and calls nothing, until the last put tells it to
 * stop; if its help is needed, the program never ends.
 */

#include "checked.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    DATA_SIZE = 1 << 20,
    ADDS      = 20,
    SWAPPED   = 1000
};

typedef struct {
    _Atomic uint64_t computing; /* Set by the target */
    _Atomic uint64_t stop;      /* Set by the origin */
    uint64_t counter;
    char data[DATA_SIZE];
} memory_t;

#define AT(_field) offsetof(memory_t, _field)

static int rank, target;


static void put_and_get(MPI_Win window, char *buffer, int size)
{
    pattern_fill(buffer, size, 0);
    MPI_Put(buffer, size, MPI_BYTE, target, AT(data), size, MPI_BYTE, window);
    MPI_Win_flush(target, window);
    memset(buffer, 0, size);
    MPI_Get(buffer, size, MPI_BYTE, target, AT(data), size, MPI_BYTE, window);
    MPI_Win_flush(target, window);
    pattern_check(buffer, size, 0, "get after put");
}

static void count_and_swap(MPI_Win window)
{
    const uint64_t one = 1, adds = ADDS, swapped = SWAPPED;
    uint64_t old;

    for (uint64_t i = 0; i <= ADDS; ++i) {
        if (i < ADDS) {
            MPI_Fetch_and_op(&one, &old, MPI_UINT64_T, target, AT(counter),
                             MPI_SUM, window);
        } else {
            MPI_Compare_and_swap(&swapped, &adds, &old, MPI_UINT64_T, target,
                                 AT(counter), window);
        }
        MPI_Win_flush(target, window);
        if (old != i) {
            die("atomic %d fetched %d", (int)i, (int)old);
        }
    }
}

static void originate(MPI_Win window)
{
    char *buffer  = allocate(DATA_SIZE);
    uint64_t flag = 0;

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    while (!flag) {
        MPI_Get(&flag, 1, MPI_UINT64_T, target, AT(computing), 1, MPI_UINT64_T,
                window);
        MPI_Win_flush(target, window);
    }
    MPI_Win_unlock(target, window);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    for (int size = 1; size <= DATA_SIZE; size *= 4) {
        put_and_get(window, buffer, size);
    }
    count_and_swap(window);
    MPI_Win_unlock(target, window);

    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    MPI_Put(&flag, 1, MPI_UINT64_T, target, AT(stop), 1, MPI_UINT64_T, window);
    MPI_Win_unlock(target, window);
    free(buffer);
}

static void compute(memory_t *memory)
{
    memory->computing = 1;
    while (!memory->stop) {
    }

    pattern_check(memory->data, DATA_SIZE, 0, "put");
    if (memory->counter != SWAPPED) {
        die("the counter is %d", (int)memory->counter);
    }
}

static void use_window(MPI_Win window, memory_t *memory)
{
    memset(memory, 0, sizeof(*memory));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        originate(window);
    } else if (rank == target) {
        compute(memory);
    }
    sleepy_barrier();
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    memory_t *memory;
    MPI_Win window;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &target);
    if (--target == 0) {
        die("this needs two ranks");
    }

    memory = allocate(sizeof(*memory));
    MPI_Win_create(memory, sizeof(*memory), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &window);
    use_window(window, memory);
    free(memory);

    MPI_Win_allocate(sizeof(*memory), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                     &window);
    use_window(window, memory);

    if (rank == 0) {
        printf("passed: bytes=%d\n", 4 * DATA_SIZE);
    }
    MPI_Finalize();
    return 0;
}
