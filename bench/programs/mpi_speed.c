/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Times MPI's ways of moving data, and prints "CASE VALUE UNIT BYTES" for each
 * case, where BYTES is at most the payload that crossed between ranks.
 *
 * mpi_speed [--list | --bare FLOOR] GROUP REGEX
 *
 * Cases are named GROUP/TEST/SIZE, and run if REGEX matches. A GROUP that ends
 * in a digit is a crowd of ranks, and any other is a pair. A third rank beside
 * a pair keeps sending to rank 0. With --bare, a floor of bare.h moves the
 * bytes instead of MPI.
 */

#include "bare.h"

#include <ctype.h>
#include <math.h>
#include <mpi.h>
#include <regex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KB(_count)    ((_count) << 10)
#define MB(_count)    ((_count) << 20)
#define COUNT(_array) (sizeof(_array) / sizeof((_array)[0]))
#define END           (-1)

/* The median of several short slices ignores a stolen time slice. */
#define SLICES        5
#define SLICE_SECONDS 0.01

#define WINDOW          64 /* Messages in flight, as in the OSU benchmarks */
#define WINDOW_BYTES    MB(16) /* Fewer when long, or a step takes seconds */
#define STRIDE_BLOCK    64     /* A strided message is every other cache line */
#define COMPUTE_SECONDS 200e-6 /* Far longer than any delivery should take */
#define BYSTANDER_NAP   200 /* Microseconds between a third rank's messages */

typedef enum {
    LATENCY,
    RATE,
    BANDWIDTH
} metric_t;

typedef enum {
    NO_WINDOW,
    WIN_CREATE,
    WIN_ALLOCATE
} memory_t;

typedef struct {
    const char *name;
    int (*step)(int size); /* Returns the number of messages that it timed */
    metric_t metric;
    memory_t memory;
    bool crowd; /* Runs in a crowd, as well as in a pair */
    int sizes[12];
} test_t;

static int rank, ranks, other;
static MPI_Comm comm; /* The ranks that are timed */
static const bare_t *bare;
static char *outbox, *inbox;
static MPI_Win window;
static MPI_Datatype strided;
static double own_seconds; /* Added to by a step that times itself */
static volatile uint64_t checksum;


/* MPI_Wtime starts from zero in each process. */
static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static int window_for(int size)
{
    return (int)fmax(1, fmin(WINDOW, (double)WINDOW_BYTES / fmax(size, 1)));
}

static void send_to_other(int size)
{
    if (bare != NULL) {
        bare->transfer(outbox, inbox, size, 1, 0);
    } else {
        MPI_Send(outbox, size, MPI_BYTE, other, 0, comm);
    }
}

static void receive_from_other(int size)
{
    if (bare != NULL) {
        bare->transfer(outbox, inbox, size, 0, 1);
    } else {
        MPI_Recv(inbox, size, MPI_BYTE, other, 0, comm, MPI_STATUS_IGNORE);
    }
}

static int step_pingpong(int size)
{
    if (rank == 0) {
        send_to_other(size);
        receive_from_other(size);
    } else {
        receive_from_other(size);
        send_to_other(size);
    }
    return 2;
}

static void transfer(int size, int sends, int receives)
{
    MPI_Request requests[2 * WINDOW];

    if (bare != NULL) {
        bare->transfer(outbox, inbox, size, sends, receives);
        return;
    }

    for (int i = 0; i < receives; ++i) {
        MPI_Irecv(inbox, size, MPI_BYTE, other, 0, comm, &requests[i]);
    }
    for (int i = 0; i < sends; ++i) {
        MPI_Isend(outbox, size, MPI_BYTE, other, 0, comm,
                  &requests[receives + i]);
    }
    MPI_Waitall(sends + receives, requests, MPI_STATUSES_IGNORE);
}

static int step_one_way(int size)
{
    int count = window_for(size);

    if (rank == 0) {
        transfer(size, count, 0);
        receive_from_other(0);
    } else {
        transfer(size, 0, count);
        send_to_other(0);
    }
    return count;
}

static int step_two_way(int size)
{
    transfer(size, window_for(size), window_for(size));
    return 2 * window_for(size);
}

/* Real programs send what they have just written, and read what arrives. */
static void write_outbox(int size)
{
    memset(outbox, (int)(++checksum & 0xff), size);
}

static void read_inbox(int size)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < size / sizeof(sum); ++i) {
        sum += ((const uint64_t *)inbox)[i];
    }
    checksum += sum;
}

static int step_blocking_exchange(int size)
{
    for (int sender = 0; sender < 2; ++sender) {
        if (rank == sender) {
            write_outbox(size);
            send_to_other(size);
        } else {
            receive_from_other(size);
            read_inbox(size);
        }
    }
    return 2;
}

static int step_exchange(int size)
{
    write_outbox(size);
    transfer(size, 1, 1);
    read_inbox(size);
    return 1;
}

static int step_strided_exchange(int size)
{
    write_outbox(2 * size);
    MPI_Sendrecv(outbox, 1, strided, other, 0, inbox, 1, strided, other, 0,
                 comm, MPI_STATUS_IGNORE);
    read_inbox(2 * size);
    return 1;
}

/* Times the second of two messages, whose sender then stays out of MPI. Both
 * ranks must share a clock. */
static int step_send_then_compute(int size)
{
    double start = now();

    if (rank == 1) {
        memcpy(outbox, &start, sizeof(start));
        send_to_other(size);
        send_to_other(size);
        while (now() - start < COMPUTE_SECONDS) {
        }
        receive_from_other(0);
    } else {
        receive_from_other(size);
        receive_from_other(size);
        memcpy(&start, inbox, sizeof(start));
        own_seconds += now() - start;
        send_to_other(0);
    }
    return 1;
}

static int step_put(int size)
{
    MPI_Put(outbox, size, MPI_BYTE, other, 0, size, MPI_BYTE, window);
    MPI_Win_flush(other, window);
    return 1;
}

static int step_get(int size)
{
    MPI_Get(inbox, size, MPI_BYTE, other, 0, size, MPI_BYTE, window);
    MPI_Win_flush(other, window);
    return 1;
}

static int step_fetch_add(int size)
{
    (void)size;
    MPI_Fetch_and_op(outbox, inbox, MPI_UINT64_T, other, 0, MPI_SUM, window);
    MPI_Win_flush(other, window);
    return 1;
}

/* What a one-sided step comes to, when only the target can reach its memory. */
static int step_bare_access(const test_t *test, int size)
{
    int there = (test->step == step_get) ? 0 : size;
    int back  = (test->step == step_put) ? 0 : size;

    if (rank == 0) {
        send_to_other(there);
        receive_from_other(back);
    } else {
        receive_from_other(there);
        send_to_other(back);
    }
    return 1;
}

static int step_allreduce(int size)
{
    MPI_Allreduce(outbox, inbox, size / (int)sizeof(uint64_t), MPI_UINT64_T,
                  MPI_SUM, comm);
    return 1;
}

/* The root moves on, so that it cannot run ahead of the others. */
static int step_broadcast(int size)
{
    static int root;

    root = (root + 1) % ranks;
    MPI_Bcast(inbox, size, MPI_BYTE, root, comm);
    return 1;
}

static int step_alltoall(int size)
{
    MPI_Alltoall(outbox, size, MPI_BYTE, inbox, size, MPI_BYTE, comm);
    return 1;
}

/* clang-format off */
static const test_t tests[] = {
    {"latency", step_pingpong, LATENCY, NO_WINDOW, false,
     {0, 8, 64, 256, 1000, KB(4), 16362, KB(64), MB(1), END}},
    {"rate", step_one_way, RATE, NO_WINDOW, false, {8, 64, 256, END}},
    {"bandwidth", step_one_way, BANDWIDTH, NO_WINDOW, false,
     {1000, KB(4), 16362, KB(32), 50000, KB(256), MB(1), 1500000, MB(4), MB(64), END}},
    {"two_way", step_two_way, BANDWIDTH, NO_WINDOW, false,
     {KB(4), 50000, MB(1), MB(64), END}},
    {"blocking_exchange", step_blocking_exchange, LATENCY, NO_WINDOW, false,
     {1000, 50000, 1500000, END}},
    {"exchange", step_exchange, LATENCY, NO_WINDOW, false, {1000, 50000, 1500000, END}},
    {"strided_exchange", step_strided_exchange, LATENCY, NO_WINDOW, false,
     {KB(1), KB(48), MB(1), END}},
    {"send_then_compute", step_send_then_compute, LATENCY, NO_WINDOW, false, {8, END}},
    {"put_create", step_put, LATENCY, WIN_CREATE, false, {8, KB(4), MB(1), END}},
    {"get_create", step_get, LATENCY, WIN_CREATE, false, {8, KB(4), MB(1), END}},
    {"fetch_add_create", step_fetch_add, LATENCY, WIN_CREATE, false, {8, END}},
    {"put_allocate", step_put, LATENCY, WIN_ALLOCATE, false, {8, KB(4), MB(1), END}},
    {"get_allocate", step_get, LATENCY, WIN_ALLOCATE, false, {8, KB(4), MB(1), END}},
    {"fetch_add_allocate", step_fetch_add, LATENCY, WIN_ALLOCATE, false, {8, END}},
    {"allreduce", step_allreduce, LATENCY, NO_WINDOW, true, {8, KB(64), MB(1), END}},
    {"broadcast", step_broadcast, LATENCY, NO_WINDOW, true, {8, KB(64), MB(1), END}},
    {"alltoall", step_alltoall, LATENCY, NO_WINDOW, true, {8, KB(4), KB(64), END}},
};
/* clang-format on */

static char *buffer_new(size_t size)
{
    void *buffer;

    if (posix_memalign(&buffer, KB(4), size) != 0) {
        fprintf(stderr, "cannot allocate %zu bytes\n", size);
        MPI_Abort(comm, 1);
        exit(1);
    }
    return memset(buffer, 1, size);
}

/* The target of one-sided steps waits in the closing broadcast. Returns the
 * seconds that the steps took at rank 0, to every rank. */
static double time_steps(const test_t *test, int size, long steps,
                         double *messages_p)
{
    double seconds;

    MPI_Barrier(comm);
    own_seconds = 0;
    *messages_p = 0;
    seconds     = now();
    if ((bare != NULL) && test->memory) {
        for (long i = 0; i < steps; ++i) {
            *messages_p += step_bare_access(test, size);
        }
    } else if ((rank == 0) || !test->memory) {
        for (long i = 0; i < steps; ++i) {
            *messages_p += test->step(size);
        }
    }
    seconds = now() - seconds;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, comm);
    return seconds;
}

static int compare_doubles(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void measure(const test_t *test, int size, const char *name)
{
    double each[SLICES], messages, seconds;
    long steps = 1;

    /* The first step connects; finding the slice's length warms up. */
    time_steps(test, size, steps, &messages);
    while (time_steps(test, size, steps, &messages) < SLICE_SECONDS) {
        steps *= 2;
    }
    for (int slice = 0; slice < SLICES; ++slice) {
        seconds     = time_steps(test, size, steps, &messages);
        each[slice] = ((own_seconds > 0) ? own_seconds : seconds) / messages;
    }
    if (rank != 0) {
        return;
    }

    qsort(each, SLICES, sizeof(*each), compare_doubles);
    seconds = each[SLICES / 2];
    if (test->metric == LATENCY) {
        printf("%s %g us", name, 1e6 * seconds);
    } else if (test->metric == RATE) {
        printf("%s %g M/s", name, 1e-6 / seconds);
    } else {
        printf("%s %g GB/s", name, 1e-9 * size / seconds);
    }
    printf(" %.0f\n", SLICES * messages * size);
    fflush(stdout);
}

static void measure_in_window(const test_t *test, int size, const char *name)
{
    char *base;

    if (test->memory == WIN_CREATE) {
        MPI_Win_create(inbox, size, 1, MPI_INFO_NULL, comm, &window);
    } else {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, comm, &base, &window);
    }
    MPI_Win_lock_all(0, window);
    measure(test, size, name);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void run_case(const test_t *test, int size, const char *name)
{
    /* Room for a stride, or for a block to each rank. */
    size_t room = (size_t)size * ((test->step == step_alltoall) ? ranks : 2);

    outbox = buffer_new(room + 1);
    inbox  = buffer_new(room + 1);
    MPI_Type_vector(size / STRIDE_BLOCK, STRIDE_BLOCK, 2 * STRIDE_BLOCK,
                    MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    if ((test->memory == NO_WINDOW) || (bare != NULL)) {
        measure(test, size, name);
    } else {
        measure_in_window(test, size, name);
    }
    MPI_Type_free(&strided);
    free(inbox);
    free(outbox);
}

static void list_case(const test_t *test, int size, const char *name)
{
    (void)test;
    (void)size;
    puts(name);
}

static bool is_crowd(const char *group)
{
    return isdigit((unsigned char)group[strlen(group) - 1]);
}

static void for_each_case(const char *group, const regex_t *filter,
                          void (*visit)(const test_t *, int, const char *))
{
    char name[128];

    for (const test_t *test = tests; test < tests + COUNT(tests); ++test) {
        for (const int *size = test->sizes; *size != END; ++size) {
            snprintf(name, sizeof(name), "%s/%s/%d", group, test->name, *size);
            if ((test->crowd || !is_crowd(group)) &&
                (regexec(filter, name, 0, NULL, 0) == 0)) {
                visit(test, *size, name);
            }
        }
    }
}

/* Keeps rank 0's other device busy, until it is told to stop. */
static void stand_by(void)
{
    int stopped = 0;

    while (!stopped) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &stopped, MPI_STATUS_IGNORE);
        MPI_Send(&stopped, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        usleep(BYSTANDER_NAP);
    }
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void stop_bystander(void)
{
    int stopped = 0;

    MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    while (!stopped) {
        MPI_Recv(&stopped, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void run_job(const char *group, const regex_t *filter)
{
    bool has_bystander;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    other         = rank ^ 1;
    comm          = MPI_COMM_WORLD;
    has_bystander = (ranks == 3) && !is_crowd(group);
    if (has_bystander) {
        MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &comm);
        ranks = 2;
    }

    if (bare != NULL) {
        bare->open(rank);
    }

    if (rank < ranks) {
        for_each_case(group, filter, run_case);
    } else {
        stand_by();
    }

    if (has_bystander && (rank == 0)) {
        stop_bystander();
    }
    MPI_Finalize();
}

static const bare_t *find_bare(const char *name)
{
    static const bare_t *const floors[] = {&bare_line,   &bare_ring,
                                           &bare_kernel, &bare_udp,
                                           &bare_frames, NULL};
    const bare_t *const *next           = floors;

    while ((*next != NULL) && (strcmp((*next)->name, name) != 0)) {
        ++next;
    }
    return *next;
}

int main(int argc, char **argv)
{
    bool list = (argc == 4) && (strcmp(argv[1], "--list") == 0);
    regex_t filter;

    if ((argc == 5) && (strcmp(argv[1], "--bare") == 0)) {
        bare = find_bare(argv[2]);
    }

    if (((argc != 3) && !list && (bare == NULL)) ||
        (argv[argc - 2][0] == '\0') ||
        (regcomp(&filter, argv[argc - 1], REG_EXTENDED | REG_NOSUB) != 0)) {
        fputs("usage: mpi_speed [--list | --bare FLOOR] GROUP REGEX\n", stderr);
        return 2;
    }

    if (list) {
        for_each_case(argv[argc - 2], &filter, list_case);
    } else {
        run_job(argv[argc - 2], &filter);
    }
    regfree(&filter);
    return 0;
}
