/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "mirror.h"
#include "packet.h"
#include "torusctl.h"
#include "wait.h"

#include <base/clock.h>

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TORUSCTL_MIRROR_EVENTS 16

/* Time enough for a sender to arm its NIC and sleep, in microseconds. */
#define TORUSCTL_MIRROR_DELAY 2000


/* Waits for room, as a reliable NIC expects. Other failures show as losses. */
static void torusctl_mirror_return(torus_nic_t *nic, struct iovec packets,
                                   size_t stride)
{
    const torusctl_packet_t *first = packets.iov_base;
    torus_nic_burst_t burst        = {.dest        = first->source,
                                      .iov         = &packets,
                                      .iovcnt      = 1,
                                      .length      = packets.iov_len,
                                      .packet_size = stride};
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    unsigned count = nic->ops->paths(nic, burst.dest.node, paths);

    if (count == 0) {
        return;
    }

    if (first->flags & TORUSCTL_PACKET_SLOW) {
        usleep(TORUSCTL_MIRROR_DELAY);
    }

    burst.leads = !!(first->flags & TORUSCTL_PACKET_LEADS);
    burst.plane = paths[first->path % count].plane;
    while (nic->ops->send(nic, &burst, torus_clock_now()) == -EAGAIN) {
        sched_yield();
    }
}

/* Marks what it saw, so that the way back cannot undo a fault of the way out.
 */
static void torusctl_mirror_reflect(torus_nic_t *nic,
                                    const torus_nic_event_t *event,
                                    uint32_t *stamp_p)
{
    size_t stride = torusctl_packet_stride(event), offset, length, burst;
    torusctl_packet_t *packet;
    char *data = event->data;

    if ((event->type != TORUS_NIC_EVENT_PACKETS) ||
        !torusctl_packet_is_ours(event->data, stride)) {
        return;
    }

    for (offset = 0; (offset + sizeof(*packet)) <= event->length;
         offset += stride) {
        packet = (torusctl_packet_t *)(data + offset);
        length = MIN(stride, event->length - offset);
        if (!torusctl_packet_is_intact(packet, length)) {
            packet->flags |= TORUSCTL_PACKET_DAMAGED;
        }

        packet->stamp = ++*stamp_p;
    }

    burst = stride * torusctl_packets_per_burst(nic, stride);
    for (offset = 0; (offset + sizeof(*packet)) <= event->length;
         offset += burst) {
        length = MIN(burst, event->length - offset);
        torusctl_mirror_return(nic, (struct iovec){data + offset, length},
                               stride);
    }
}

static _Noreturn void torusctl_mirror_serve(torus_nic_t *nic)
{
    torus_nic_event_t events[TORUSCTL_MIRROR_EVENTS];
    uint64_t last_traffic = 0;
    unsigned i, count;
    uint32_t stamp = 0;

    for (;;) {
        count = nic->ops->poll(nic, events, TORUSCTL_MIRROR_EVENTS,
                               torus_clock_now());
        for (i = 0; i < count; ++i) {
            torusctl_mirror_reflect(nic, &events[i], &stamp);
        }

        if (count > 0) {
            last_traffic = torus_clock_now();
        } else {
            torusctl_packet_await(nic, last_traffic);
        }
    }
}

/* On a model of a torus it takes a neighbour of node 0. */
static torus_nic_t *torusctl_mirror_open(torusctl_mirror_t *mirror,
                                         torus_driver_t *driver,
                                         const char *setting)
{
    torus_nic_t *nic;

    if ((torus_driver_attach(driver, setting, mirror->error) != 0) ||
        (torus_driver_open(driver, torus_driver_node(driver, 1), 0, &nic,
                           mirror->error) != 0)) {
        return NULL;
    }

    mirror->fabric_id = driver->fabric.id;
    mirror->addr      = nic->attr.addr;
    return nic;
}

int torusctl_mirror_run(const char *setting)
{
    torusctl_mirror_t mirror = {0};
    torus_driver_t driver;
    torus_nic_t *nic = torusctl_mirror_open(&mirror, &driver, setting);

    if (nic == NULL) {
        return torusctl_error("%s: %s", setting, mirror.error);
    }

    printf("Returning packets until killed. On another node, add: --peer %u:%u\n",
           mirror.addr.node, mirror.addr.slot);
    fflush(stdout);
    torusctl_mirror_serve(nic);
}

static _Noreturn void torusctl_mirror_child(int report, const char *setting)
{
    torusctl_mirror_t mirror = {.pid = getpid()};
    torus_driver_t driver;
    torus_nic_t *nic;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    nic = torusctl_mirror_open(&mirror, &driver, setting);
    if ((write(report, &mirror, sizeof(mirror)) < 0) || (nic == NULL)) {
        _exit(TORUSCTL_EXIT_FAILED);
    }

    torusctl_mirror_serve(nic);
}

void torusctl_mirror_start(torusctl_mirror_t *mirror, const char *setting,
                           uint64_t timeout)
{
    int ends[2];

    *mirror = (torusctl_mirror_t){.error = "'attach' or 'open' did not return"};
    if (pipe2(ends, O_CLOEXEC) != 0) {
        snprintf(mirror->error, sizeof(mirror->error), "no pipe: %m");
        return;
    }

    mirror->pid = fork();
    if (mirror->pid == 0) {
        close(ends[0]);
        torusctl_mirror_child(ends[1], setting);
    }

    close(ends[1]);
    if ((mirror->pid < 0) ||
        (torusctl_await(ends[0], torusctl_now_ms() + (timeout / TORUS_MSEC)) &&
         (read(ends[0], mirror, sizeof(*mirror)) < 0))) {
        snprintf(mirror->error, sizeof(mirror->error), "no second process: %m");
    }

    close(ends[0]);
}

int torusctl_mirror_stop(torusctl_mirror_t *mirror)
{
    int status = 0;

    if (mirror->pid > 0) {
        kill(mirror->pid, SIGKILL);
        waitpid(mirror->pid, &status, 0);
        mirror->pid = 0;
    }

    return (WIFSIGNALED(status) && (WTERMSIG(status) != SIGKILL))
                   ? WTERMSIG(status)
                   : 0;
}
