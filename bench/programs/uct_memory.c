/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * What an interface keeps resident for 1,000 quiet peers, each of which has
 * exchanged a message with it. Prints "CASE VALUE MiB BYTES".
 *
 * uct_memory DEVICE CASE
 */

#include "../../test/e2e/programs/uct_side.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PEERS         1000
#define QUIET_SECONDS 4 /* Longer than it takes to retire a ring */

typedef struct {
    address_t measured;
    address_t peers[PEERS];
    _Atomic int stage;
} board_t;

enum {
    STAGE_MEASURED_IS_OPEN = 1,
    STAGE_PEERS_ARE_OPEN,
    STAGE_DONE
};

static board_t *board;
static int received;


static ucs_status_t on_message(void *arg, void *data, size_t size,
                               unsigned flags)
{
    (void)arg, (void)data, (void)size, (void)flags;
    ++received;
    return UCS_OK;
}

static double resident_mib(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];

    while ((file != NULL) && (fgets(line, sizeof(line), file) != NULL)) {
        if (strncmp(line, "Rss:", 4) == 0) {
            fclose(file);
            return strtod(line + 4, NULL) / 1024;
        }
    }
    errx(1, "cannot read the resident size");
}

static void await_stage(int stage)
{
    while (board->stage < stage) {
        usleep(1000);
    }
}

static void send_to(side_t *side, address_t address)
{
    uct_ep_h ep = side_connect(side, address);
    ucs_status_t status;

    while ((status = uct_ep_am_short(ep, 0, 0, NULL, 0)) ==
           UCS_ERR_NO_RESOURCE) {
        uct_worker_progress(side->worker);
    }
    CHECK(status);
}

static void await_messages(side_t *side, int count)
{
    while (received < count) {
        uct_worker_progress(side->worker);
    }
}

static void run_peers(const char *device)
{
    static side_t peers[PEERS];
    struct rlimit files;
    domain_t domain;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    await_stage(STAGE_MEASURED_IS_OPEN);
    domain_open(&domain);
    for (int i = 0; i < PEERS; ++i) {
        side_open(&peers[i], &domain, device, on_message);
        board->peers[i] = side_address(&peers[i]);
    }

    board->stage = STAGE_PEERS_ARE_OPEN;
    for (int i = 0; i < PEERS; ++i) {
        await_messages(&peers[i], i + 1);
        send_to(&peers[i], board->measured);
    }
    await_stage(STAGE_DONE);
}

static void run_measured(const char *device, const char *name)
{
    domain_t domain;
    double before;
    side_t side;

    domain_open(&domain);
    before = resident_mib();
    side_open(&side, &domain, device, on_message);
    board->measured = side_address(&side);
    board->stage    = STAGE_MEASURED_IS_OPEN;
    await_stage(STAGE_PEERS_ARE_OPEN);
    for (int i = 0; i < PEERS; ++i) {
        send_to(&side, board->peers[i]);
        await_messages(&side, i + 1);
    }

    for (time_t end = time(NULL) + QUIET_SECONDS; time(NULL) <= end;) {
        uct_worker_progress(side.worker);
        usleep(1000);
    }

    printf("%s %g MiB %zu\n", name, resident_mib() - before,
           PEERS * sizeof(uint64_t));
    board->stage = STAGE_DONE;
}

/* The interfaces report, and say goodbye, when their process ends. */
int main(int argc, char **argv)
{
    int status;

    if (argc != 3) {
        errx(2, "usage: uct_memory DEVICE CASE");
    }

    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (board == MAP_FAILED) {
        err(1, "mmap");
    }

    if (fork() == 0) {
        run_peers(argv[1]);
        return 0;
    }

    run_measured(argv[1], argv[2]);
    return (wait(&status) < 0) || (status != 0);
}
