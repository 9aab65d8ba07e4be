/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * OpenSHMEM's puts, gets, fence, atomics, locks and a reduction, with checked
 * data, on the symmetric heap and on static memory.
 */

#include "checked.h"

#include <shmem.h>

enum {
    MAX_SIZE = 1 << 20,
    ROUNDS   = 20
};

static char static_data[MAX_SIZE];
static long arrived, tickets, guarded, lock, ticket_sum, all_ticket_sums;
static long reduce_sync[SHMEM_REDUCE_SYNC_SIZE];
static long reduce_work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
static int narrow_counter;
static int me, count;


/* The fence must keep the signal behind the data. Returns the bytes moved. */
static size_t pass_round_the_ring(char *data)
{
    static long serial;
    int next     = (me + 1) % count;
    char *buffer = allocate(MAX_SIZE);
    size_t total = 0;

    for (size_t size = 1; size <= MAX_SIZE; size = (4 * size) + 3) {
        pattern_fill(buffer, size, next);
        shmem_putmem(data, buffer, size, next);
        shmem_fence();
        shmem_long_p(&arrived, ++serial, next);
        shmem_long_wait_until(&arrived, SHMEM_CMP_EQ, serial);
        pattern_check(data, size, me, "put");

        memset(buffer, 0, size);
        shmem_getmem(buffer, data, size, next);
        pattern_check(buffer, size, next, "get");
        shmem_barrier_all();
        total += 2 * size * count;
    }
    free(buffer);
    return total;
}

static void contend(void)
{
    const long total = (long)count * ROUNDS;

    for (int i = 0; i < ROUNDS; ++i) {
        ticket_sum += shmem_long_atomic_fetch_inc(&tickets, 0);
        shmem_int_atomic_add(&narrow_counter, 1, 0);
    }

    shmem_set_lock(&lock);
    shmem_long_p(&guarded, shmem_long_g(&guarded, 0) + 1, 0);
    shmem_quiet();
    shmem_clear_lock(&lock);

    shmem_barrier_all();
    shmem_long_sum_to_all(&all_ticket_sums, &ticket_sum, 1, 0, 0, count,
                          reduce_work, reduce_sync);
    if ((all_ticket_sums != total * (total - 1) / 2) ||
        (shmem_int_atomic_fetch(&narrow_counter, 0) != total) ||
        (shmem_long_g(&guarded, 0) != count)) {
        die("an atomic or a guarded update was lost");
    }
}

int main(void)
{
    size_t total;
    char *heap_data;

    for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; ++i) {
        reduce_sync[i] = SHMEM_SYNC_VALUE;
    }
    shmem_init();
    me        = shmem_my_pe();
    count     = shmem_n_pes();
    heap_data = shmem_malloc(MAX_SIZE);
    if (heap_data == NULL) {
        die("the symmetric heap is too small");
    }

    total = pass_round_the_ring(heap_data);
    total += pass_round_the_ring(static_data);
    contend();
    shmem_free(heap_data);
    if (me == 0) {
        printf("passed: bytes=%zu\n", total);
    }
    shmem_finalize();
    return 0;
}
