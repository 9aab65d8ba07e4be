/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Moves checked data in every way that MPI has, on any number of ranks.
 *
 * mpi_check [--max BYTES] [--peer RANK] [TEST...]
 *
 * The tests of a pair run between rank 0 and the peer (the last rank), with
 * messages up to the maximum (64M). The others share it out among the ranks.
 */

#include "checked.h"

#include <getopt.h>
#include <stdbool.h>

#define COUNT(_array) (sizeof(_array) / sizeof((_array)[0]))

enum {
    MAX_SIZES     = 2048,
    EDGE_REACH    = 64,    /* Wider than any stack of protocol headers */
    LAST_EDGE     = 65536, /* No fragment is longer */
    FRAGMENT_EDGE = 16362, /* Once left a tail that was never sent */
    WINDOW        = 64,    /* Messages in flight; enough to fill a queue */
    GUARD         = 0x5a,  /* Follows each receive buffer */
    ATOMIC_ROUNDS = 20
};

typedef struct {
    size_t count;
    size_t size[MAX_SIZES];
} sizes_t;

static int rank, ranks, peer;
static size_t max_size = 64ul << 20;


static void sizes_add(sizes_t *sizes, size_t size, size_t limit)
{
    if (size <= limit) {
        sizes->size[sizes->count++] = size;
    }
}

/* Zero, then odd sizes that grow about fourfold, then the limit. */
static void sizes_sparse(sizes_t *sizes, size_t limit)
{
    sizes->count = 0;
    for (size_t size = 0; size < limit; size = (4 * size) + 3) {
        sizes_add(sizes, size, limit);
    }
    sizes_add(sizes, limit, limit);
}

/* Adds every size near those at which a protocol may change. */
static void sizes_dense(sizes_t *sizes, size_t limit)
{
    sizes_sparse(sizes, limit);
    for (size_t size = 1; size <= LAST_EDGE + EDGE_REACH; ++size) {
        bool near = labs((long)size - FRAGMENT_EDGE) <= EDGE_REACH;

        for (long edge = 1; edge <= LAST_EDGE; edge *= 2) {
            near |= labs((long)size - edge) <= EDGE_REACH;
        }
        if (near) {
            sizes_add(sizes, size, limit);
        }
    }
}

static char *message_new(size_t size, int seed)
{
    char *message = allocate(size);

    pattern_fill(message, size, seed);
    return message;
}

static char *inbox_new(size_t size)
{
    char *inbox = allocate(size);

    inbox[size] = GUARD;
    return inbox;
}

static void inbox_check_and_free(char *inbox, size_t size, int seed,
                                 const char *what)
{
    pattern_check(inbox, size, seed, what);
    if (inbox[size] != GUARD) {
        die("%s: wrote past the end of %zu bytes", what, size);
    }
    free(inbox);
}

static void send_checked(size_t size, int to)
{
    char *message = message_new(size, rank);

    MPI_Send(message, (int)size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    /* The buffer is ours again: a late read of it must show. */
    explicit_bzero(message, size);
    free(message);
}

static void receive_checked(size_t size, int from)
{
    char *inbox = inbox_new(size);
    MPI_Status status;
    int length;

    MPI_Recv(inbox, (int)size, MPI_BYTE, from, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &length);
    if ((size_t)length != size) {
        die("blocking: received %d bytes of %zu", length, size);
    }
    inbox_check_and_free(inbox, size, from, "blocking");
}

/* Has all the sizes in flight at once, under one tag, so order counts. */
static void exchange(const size_t *size, size_t count, int to, int from,
                     const char *what)
{
    MPI_Request requests[2 * WINDOW];
    char *message[WINDOW], *inbox[WINDOW];

    for (size_t i = 0; i < count; ++i) {
        message[i] = message_new(size[i], rank);
        MPI_Isend(message[i], (int)size[i], MPI_BYTE, to, 0, MPI_COMM_WORLD,
                  &requests[i]);
    }
    for (size_t i = 0; i < count; ++i) {
        inbox[i] = inbox_new(size[i]);
        MPI_Irecv(inbox[i], (int)size[i], MPI_BYTE, from, 0, MPI_COMM_WORLD,
                  &requests[count + i]);
    }
    MPI_Waitall(2 * (int)count, requests, MPI_STATUSES_IGNORE);
    for (size_t i = 0; i < count; ++i) {
        inbox_check_and_free(inbox[i], size[i], from, what);
        free(message[i]);
    }
}

static void exchange_all_sizes(size_t limit, int to, int from, const char *what)
{
    sizes_t sizes;

    sizes_dense(&sizes, limit);
    for (size_t first = 0; first < sizes.count; first += WINDOW) {
        size_t left = sizes.count - first;

        exchange(&sizes.size[first], (left < WINDOW) ? left : WINDOW, to, from,
                 what);
    }
}

static void test_blocking(void)
{
    sizes_t sizes;

    sizes_dense(&sizes, max_size);
    for (size_t i = 0; (i < sizes.count) && (peer != 0); ++i) {
        if (rank == 0) {
            send_checked(sizes.size[i], peer);
            receive_checked(sizes.size[i], peer);
        } else if (rank == peer) {
            receive_checked(sizes.size[i], 0);
            send_checked(sizes.size[i], 0);
        }
    }
}

static void test_nonblocking(void)
{
    if ((rank == 0) || (rank == peer)) {
        exchange_all_sizes(max_size, peer - rank, peer - rank, "nonblocking");
    }
}

static void test_self(void)
{
    if (rank == 0) {
        exchange_all_sizes(max_size / ranks, rank, rank, "self");
    }
}

static void test_ring(void)
{
    exchange_all_sizes(max_size / ranks, (rank + 1) % ranks,
                       (rank + ranks - 1) % ranks, "ring");
}

static void test_alltoall(void)
{
    sizes_t sizes;

    sizes_sparse(&sizes, max_size / ranks / ranks);
    for (size_t i = 0; i < sizes.count; ++i) {
        size_t size = sizes.size[i];
        char *out   = allocate(size * ranks);
        char *in    = allocate(size * ranks);

        for (int to = 0; to < ranks; ++to) {
            pattern_fill(out + (to * size), size, (rank * ranks) + to);
        }
        MPI_Alltoall(out, (int)size, MPI_BYTE, in, (int)size, MPI_BYTE,
                     MPI_COMM_WORLD);
        for (int from = 0; from < ranks; ++from) {
            pattern_check(in + (from * size), size, (from * ranks) + rank,
                          "alltoall");
        }
        free(in);
        free(out);
    }
}

static void broadcast(size_t size, int root)
{
    char *buffer = inbox_new(size);

    if (rank == root) {
        pattern_fill(buffer, size, root);
    }
    MPI_Bcast(buffer, (int)size, MPI_BYTE, root, MPI_COMM_WORLD);
    inbox_check_and_free(buffer, size, root, "broadcast");
}

static void allreduce(size_t count)
{
    uint64_t *values  = allocate(count * sizeof(*values));
    uint64_t triangle = (uint64_t)ranks * (ranks + 1) / 2;

    for (size_t i = 0; i < count; ++i) {
        values[i] = (rank + 1) * pattern_word(0, count, i);
    }
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_UINT64_T, MPI_SUM,
                  MPI_COMM_WORLD);
    for (size_t i = 0; i < count; ++i) {
        if (values[i] != triangle * pattern_word(0, count, i)) {
            die("allreduce: wrong sum %zu of %zu", i, count);
        }
    }
    free(values);
}

static void allgather(size_t size)
{
    char *all = allocate(size * ranks);

    pattern_fill(all + (rank * size), size, rank);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)size, MPI_BYTE,
                  MPI_COMM_WORLD);
    for (int from = 0; from < ranks; ++from) {
        pattern_check(all + (from * size), size, from, "allgather");
    }
    free(all);
}

static void test_collectives(void)
{
    sizes_t sizes;

    sizes_sparse(&sizes, max_size / ranks);
    for (size_t i = 0; i < sizes.count; ++i) {
        broadcast(sizes.size[i], (int)(i % ranks));
        allreduce(sizes.size[i] / sizeof(uint64_t));
        allgather(sizes.size[i] / ranks);
    }
}

/* Each rank writes the next one's window, which that rank checks, and then
 * reads the previous one's. */
static void put_and_get(MPI_Win window, const char *base, size_t size)
{
    int next      = (rank + 1) % ranks;
    int previous  = (rank + ranks - 1) % ranks;
    char *message = message_new(size, next);
    char *inbox   = inbox_new(size);

    MPI_Put(message, (int)size, MPI_BYTE, next, 0, (int)size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    pattern_check(base, size, rank, "put");
    MPI_Get(inbox, (int)size, MPI_BYTE, previous, 0, (int)size, MPI_BYTE,
            window);
    MPI_Win_fence(0, window);
    inbox_check_and_free(inbox, size, previous, "get");
    free(message);
}

/* All ranks draw tickets from rank 0's counter; each must be drawn once. */
static void draw_tickets(MPI_Win window)
{
    const uint64_t one = 1, total = (uint64_t)ranks * ATOMIC_ROUNDS;
    uint64_t ticket, sum          = 0;

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    for (int i = 0; i < ATOMIC_ROUNDS; ++i) {
        MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        sum += ticket;
    }
    MPI_Win_unlock(0, window);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (sum != total * (total - 1) / 2) {
        die("fetch and add: a ticket was lost or drawn twice");
    }
}

static void use_window(MPI_Win window, char *base, size_t limit)
{
    sizes_t sizes;

    sizes_sparse(&sizes, limit);
    MPI_Win_fence(0, window);
    for (size_t i = 0; i < sizes.count; ++i) {
        put_and_get(window, base, sizes.size[i]);
    }
    memset(base, 0, sizeof(uint64_t));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Barrier(MPI_COMM_WORLD);
    draw_tickets(window);
    MPI_Win_free(&window);
}

static void test_win_create(void)
{
    size_t limit  = max_size / ranks;
    MPI_Aint size = (MPI_Aint)(limit + sizeof(uint64_t));
    char *base    = allocate(size);
    MPI_Win window;

    MPI_Win_create(base, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    use_window(window, base, limit);
    free(base);
}

static void test_win_allocate(void)
{
    size_t limit = max_size / ranks;
    MPI_Win window;
    char *base;

    MPI_Win_allocate((MPI_Aint)(limit + sizeof(uint64_t)), 1, MPI_INFO_NULL,
                     MPI_COMM_WORLD, &base, &window);
    use_window(window, base, limit);
}

static const struct {
    const char *name;
    void (*run)(void);
} tests[] = {
        {"blocking", test_blocking},
        {"nonblocking", test_nonblocking},
        {"self", test_self},
        {"ring", test_ring},
        {"alltoall", test_alltoall},
        {"collectives", test_collectives},
        {"win_create", test_win_create},
        {"win_allocate", test_win_allocate},
};

static void run_test(const char *name)
{
    double start = MPI_Wtime();
    size_t i     = 0;

    while (strcmp(tests[i].name, name) != 0) {
        if (++i == COUNT(tests)) {
            die("there is no test '%s'", name);
        }
    }
    tests[i].run();
    sleepy_barrier();
    if (rank == 0) {
        printf("%-13s ok (%.2f s)\n", name, MPI_Wtime() - start);
        fflush(stdout);
    }
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {
            {"max", required_argument, NULL, 'm'},
            {"peer", required_argument, NULL, 'p'},
            {NULL, 0, NULL, 0},
    };
    int option;

    peer = ranks - 1;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
        if (option == 'm') {
            max_size = parse_number(optarg);
        } else if (option == 'p') {
            peer = (int)parse_number(optarg);
        } else {
            die("usage: mpi_check [--max BYTES] [--peer RANK] [TEST...]");
        }
    }
    if (peer >= ranks) {
        die("there is no rank %d", peer);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    parse_options(argc, argv);

    for (size_t i = 0; (optind == argc) && (i < COUNT(tests)); ++i) {
        run_test(tests[i].name);
    }
    for (int i = optind; i < argc; ++i) {
        run_test(argv[i]);
    }
    if (rank == 0) {
        printf("mpi_check: passed on %d ranks, up to %zu bytes\n", ranks,
               max_size);
    }
    MPI_Finalize();
    return 0;
}
