/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Checked all-to-all exchanges of changing sizes for a time, while a test
 * breaks cables under them. Fails if a rank's memory or descriptors grow.
 *
 * mpi_soak SECONDS
 *
 * Prints each tenth's peaks over all ranks, and then "passed: bytes=N". Ranks
 * nap while they wait, so that it can run beside other work.
 */

#include "checked.h"

#include <dirent.h>
#include <malloc.h>

enum {
    TENTHS    = 10,
    SIZE_BITS = 20, /* Messages are up to 1 MiB */
    NAP_USEC  = 2000,

    /* Pools and caches may fill for this many tenths, */
    WARM_UP = 3,

    /* and then this much more: what a long outage may leave in the queues */
    SLACK_KIB = 4096
};

enum {
    RESIDENT_KIB,
    HEAP_KIB,
    DESCRIPTORS,
    STALL_MS,
    GAUGES
};

static int rank, ranks;


static void nap_until(int count, MPI_Request *requests)
{
    int done;

    while (MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE), !done) {
        usleep(NAP_USEC);
    }
}

static void take_max(long *values, int count)
{
    MPI_Request request;

    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_LONG, MPI_MAX,
                   MPI_COMM_WORLD, &request);
    nap_until(1, &request);
}

static long resident_kib(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char text[128];

    if ((file == NULL) || (fgets(text, sizeof(text), file) == NULL)) {
        die("cannot read /proc/self/statm");
    }
    fclose(file);
    return strtol(strchr(text, ' '), NULL, 10) * (getpagesize() / 1024);
}

static long descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    long count  = 0;

    if (folder == NULL) {
        die("cannot read /proc/self/fd");
    }
    while (readdir(folder) != NULL) {
        ++count;
    }
    closedir(folder);
    return count - 3; /* ".", ".." and the folder itself */
}

static void raise_to(long *peak, long value)
{
    *peak = (value > *peak) ? value : *peak;
}

static uint64_t message_seed(uint64_t round, int from, int to)
{
    return (((round * ranks) + from) * ranks) + to;
}

/* Every order of magnitude is as likely. Returns the bytes that all sent. */
static size_t exchange(uint64_t round, char *out, char *in)
{
    uint64_t random = pattern_word(round, 0, 0);
    size_t size     = 1 + ((random >> 8) % (2ul << (random % SIZE_BITS)));
    MPI_Request request;

    for (int peer = 0; peer < ranks; ++peer) {
        pattern_fill(out + (peer * size), size,
                     message_seed(round, rank, peer));
    }
    MPI_Ialltoall(out, (int)size, MPI_BYTE, in, (int)size, MPI_BYTE,
                  MPI_COMM_WORLD, &request);
    nap_until(1, &request);
    for (int peer = 0; peer < ranks; ++peer) {
        pattern_check(in + (peer * size), size, message_seed(round, peer, rank),
                      "all-to-all");
    }
    return size * ranks * (ranks - 1);
}

static void expect_flat(const long *settled, const long *peaks)
{
    if ((peaks[RESIDENT_KIB] > (settled[RESIDENT_KIB] + SLACK_KIB)) ||
        (peaks[HEAP_KIB] > (settled[HEAP_KIB] + SLACK_KIB)) ||
        (peaks[DESCRIPTORS] > settled[DESCRIPTORS])) {
        die("grew to %ld KiB resident, %ld KiB of heap and %ld descriptors",
            peaks[RESIDENT_KIB], peaks[HEAP_KIB], peaks[DESCRIPTORS]);
    }
}

/* Exchanges until the time, and returns the bytes that all sent. */
static size_t run_until(double end, char *out, char *in, long *peaks)
{
    static uint64_t round;
    struct mallinfo2 heap;
    size_t bytes = 0;
    long over    = 0;

    while (!over) {
        double start = MPI_Wtime();

        bytes += exchange(++round, out, in);
        over = MPI_Wtime() > end;
        take_max(&over, 1);

        heap = mallinfo2();
        raise_to(&peaks[RESIDENT_KIB], resident_kib());
        raise_to(&peaks[HEAP_KIB], (long)(heap.uordblks + heap.hblkhd) / 1024);
        raise_to(&peaks[STALL_MS], (long)(1e3 * (MPI_Wtime() - start)));
    }
    peaks[DESCRIPTORS] = descriptors();
    return bytes;
}

int main(int argc, char **argv)
{
    long settled[GAUGES] = {0};
    double start, seconds;
    size_t bytes = 0;
    char *out, *in;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 2) {
        die("usage: mpi_soak SECONDS");
    }

    seconds = (double)parse_number(argv[1]);
    out     = memset(allocate((size_t)ranks << SIZE_BITS), 1,
                     (size_t)ranks << SIZE_BITS);
    in      = memset(allocate((size_t)ranks << SIZE_BITS), 1,
                     (size_t)ranks << SIZE_BITS);
    start   = MPI_Wtime();
    for (int tenth = 1; tenth <= TENTHS; ++tenth) {
        long peaks[GAUGES] = {0};

        bytes += run_until(start + (seconds * tenth / TENTHS), out, in, peaks);
        for (int gauge = 0; (gauge < GAUGES) && (tenth <= WARM_UP); ++gauge) {
            raise_to(&settled[gauge], peaks[gauge]);
        }
        expect_flat(settled, peaks);

        take_max(peaks, GAUGES);
        if (rank == 0) {
            printf("soak: seconds=%.0f bytes=%zu resident_kib=%ld heap_kib=%ld "
                   "descriptors=%ld longest_round_ms=%ld\n",
                   MPI_Wtime() - start, bytes, peaks[RESIDENT_KIB],
                   peaks[HEAP_KIB], peaks[DESCRIPTORS], peaks[STALL_MS]);
            fflush(stdout);
        }
    }

    if (rank == 0) {
        printf("passed: bytes=%zu\n", bytes);
    }
    free(in);
    free(out);
    MPI_Finalize();
    return 0;
}
