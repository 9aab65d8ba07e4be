/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "tester.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Several times what the trials number, even on a very lossy NIC. */
#define TORUSCTL_TESTER_MAX_PACKETS (1 << 22)

/* Counting in steps leaves out time for which the whole process is stopped. */
#define TORUSCTL_TESTER_WATCH_STEPS 10


unsigned torusctl_count_descriptors(void)
{
    DIR *folder    = opendir("/proc/self/fd");
    unsigned count = 0;

    if (folder != NULL) {
        while (readdir(folder) != NULL) {
            ++count;
        }

        closedir(folder);
    }

    return count;
}

static void *torusctl_tester_watch(void *arg)
{
    torusctl_tester_t *tester = arg;
    struct timespec step =
            torus_clock_until(tester->timeout / TORUSCTL_TESTER_WATCH_STEPS, 0);
    unsigned calls = 0, idle = 0;

    while (idle < TORUSCTL_TESTER_WATCH_STEPS) {
        nanosleep(&step, NULL);
        idle = (tester->operation && (calls == tester->calls)) ? (idle + 1) : 0;
        calls = tester->calls;
    }

    torusctl_tester_fail(tester, "'%s' blocks, and must not",
                         atomic_load(&tester->operation));
    _exit(torusctl_tester_finish(tester));
}

void torusctl_tester_init(torusctl_tester_t *tester, uint64_t timeout,
                          bool json)
{
    pthread_t watchdog;

    torusctl_findings_init(&tester->findings, json);
    tester->timeout    = timeout;
    tester->figures    = json_object();
    tester->max_events = TORUSCTL_TESTER_MAX_EVENTS;
    tester->seen       = torusctl_alloc(TORUSCTL_TESTER_MAX_PACKETS, 1);
    tester->packed     = torusctl_alloc(TORUSCTL_TESTER_MAX_BURST, 1);
    tester->scattered  = torusctl_alloc(TORUSCTL_TESTER_MAX_BURST +
                                                TORUS_NIC_MAX_IOV,
                                        1);
    if (pthread_create(&watchdog, NULL, torusctl_tester_watch, tester) != 0) {
        torusctl_tester_fail(tester, "cannot start a thread");
    }
}

int torusctl_tester_finish(torusctl_tester_t *tester)
{
    int signal;

    torusctl_tester_calling(tester, NULL);
    signal = torusctl_mirror_stop(&tester->mirror);
    if (!torusctl_tester_is_well(tester)) {
        torusctl_finding(&tester->findings, TORUSCTL_LEVEL_FAULT, "%s",
                         tester->fault.text);
        if (signal != 0) {
            torusctl_finding_detail(&tester->findings,
                                    "the second process died: %s",
                                    strsignal(signal));
        }
    }

    return torusctl_findings_finish(&tester->findings, tester->figures);
}

bool torusctl_tester_fail(torusctl_tester_t *tester, const char *format, ...)
{
    va_list args;

    if (torusctl_tester_is_well(tester)) {
        va_start(args, format);
        vsnprintf(tester->fault.text, sizeof(tester->fault.text), format, args);
        va_end(args);
    }

    return false;
}

bool torusctl_tester_is_well(const torusctl_tester_t *tester)
{
    return tester->fault.text[0] == '\0';
}

bool torusctl_tester_has(const torusctl_tester_t *tester, unsigned ability)
{
    return tester->nic->attr.abilities & ability;
}

void torusctl_tester_calling(torusctl_tester_t *tester, const char *operation)
{
    /* The watchdog only needs to see them change in the end */
    atomic_store_explicit(&tester->operation, operation, memory_order_relaxed);
    atomic_store_explicit(&tester->calls, tester->calls + 1,
                          memory_order_relaxed);
}

torusctl_volley_t torusctl_tester_volley(const torusctl_tester_t *tester,
                                         size_t packet_size, unsigned packets)
{
    packets = MIN(packets,
                  torusctl_packets_per_burst(tester->nic, packet_size));
    packets = MIN(packets, TORUSCTL_TESTER_MAX_BURST / packet_size);
    return (torusctl_volley_t){.dest        = tester->mirror.addr,
                               .length      = packets * packet_size,
                               .packet_size = packet_size,
                               .pieces      = 1};
}

/* Returns the number of packets. */
static unsigned torusctl_tester_pack(torusctl_tester_t *tester,
                                     const torusctl_volley_t *volley)
{
    torusctl_packet_t header = {.magic  = TORUSCTL_PACKET_MAGIC,
                                .number = tester->sent,
                                .source = tester->nic->attr.addr,
                                .path   = volley->path,
                                .flags  = volley->flags};
    size_t offset;

    for (offset = 0; offset < volley->length; offset += header.length) {
        header.length = MIN(volley->packet_size, volley->length - offset);
        torusctl_packet_write(tester->packed + offset, &header);
        ++header.number;
    }

    return header.number - tester->sent;
}

/* With a gap after each piece, which a driver that does not gather would send.
 */
static void torusctl_tester_scatter(torusctl_tester_t *tester, size_t length,
                                    struct iovec *iov, size_t pieces)
{
    size_t i, start, end;

    for (i = 0; i < pieces; ++i) {
        start  = length * i / pieces;
        end    = length * (i + 1) / pieces;
        iov[i] = (struct iovec){tester->scattered + start + i, end - start};
        memcpy(iov[i].iov_base, tester->packed + start, end - start);
    }
}

int torusctl_tester_send(torusctl_tester_t *tester,
                         const torusctl_volley_t *volley)
{
    struct iovec iov[TORUS_NIC_MAX_IOV];
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS] = {0};
    bool blank              = volley->flags & TORUSCTL_PACKET_BLANK;
    unsigned packets        = torusctl_tester_pack(tester, volley);
    torus_nic_burst_t burst = {.dest   = volley->dest,
                               .iov    = iov,
                               .iovcnt = MIN(volley->pieces, volley->length),
                               .length = volley->length,
                               .packet_size = volley->packet_size};
    torus_nic_t *nic        = tester->nic;
    int error;

    if ((tester->sent + packets) > TORUSCTL_TESTER_MAX_PACKETS) {
        return -ETIMEDOUT;
    }

    iov[0] = (struct iovec){tester->packed, volley->length};
    if (!blank) {
        torusctl_tester_scatter(tester, burst.length, iov, burst.iovcnt);
    }

    torusctl_tester_calling(tester, "send");
    nic->ops->paths(nic, burst.dest.node, paths);
    burst.leads          = !!(volley->flags & TORUSCTL_PACKET_LEADS);
    burst.plane          = paths[volley->path].plane;
    tester->last_traffic = torus_clock_now();
    error                = nic->ops->send(nic, &burst, tester->last_traffic);
    if (error > 0) {
        torusctl_tester_fail(tester,
                             "'send' returned %d, not 0 or a negated errno",
                             error);
        return -EINVAL;
    }

    if (!blank) {
        memset(tester->scattered, 0, burst.length + burst.iovcnt);
        tester->sent += (error == 0) ? packets : 0;
    }

    return error;
}

static bool torusctl_tester_take_packet(torusctl_tester_t *tester,
                                        const torusctl_packet_t *packet,
                                        size_t length)
{
    torusctl_packet_t *latest;

    if (!torusctl_packet_is_intact(packet, length) ||
        (packet->number >= TORUSCTL_TESTER_MAX_PACKETS)) {
        return torusctl_tester_fail(
                tester, "a packet came altered or cut wrongly, as %zu bytes",
                length);
    }

    if (packet->flags & TORUSCTL_PACKET_BLANK) {
        ++tester->blanks_returned;
        return true;
    }

    if (tester->seen[packet->number]) {
        return !torusctl_tester_has(tester, TORUS_NIC_RELIABLE) ||
               torusctl_tester_fail(
                       tester,
                       "a packet came twice, despite TORUS_NIC_RELIABLE");
    }

    tester->seen[packet->number] = true;
    ++tester->returned;

    /* One with no stamp was sent to ourselves */
    latest = &tester->latest[packet->path];
    if ((packet->stamp != 0) &&
        torusctl_tester_has(tester, TORUS_NIC_ORDERED)) {
        if ((packet->number < latest->number) ||
            (packet->stamp < latest->stamp)) {
            return torusctl_tester_fail(
                    tester,
                    "a packet was overtaken, despite TORUS_NIC_ORDERED");
        }

        *latest = *packet;
    }

    return true;
}

static void torusctl_tester_take_refusal(torusctl_tester_t *tester,
                                         const torus_nic_event_t *event)
{
    const torusctl_packet_t *quote = event->data;

    if (torusctl_packet_is_ours(quote, event->length) &&
        (event->length >= MIN(quote->length, TORUS_NIC_QUOTE_SIZE))) {
        tester->refused = MAX(tester->refused, quote->number + 1);
    } else {
        torusctl_tester_fail(tester,
                             "a refusal does not quote the packet's first %d "
                             "bytes",
                             TORUS_NIC_QUOTE_SIZE);
    }
}

static void torusctl_tester_take_packets(torusctl_tester_t *tester,
                                         const torus_nic_event_t *event)
{
    size_t stride = torusctl_packet_stride(event), offset = 0;
    const char *data = event->data;

    if ((event->packet_size == 0) &&
        torusctl_tester_has(tester, TORUS_NIC_RELIABLE)) {
        torusctl_tester_fail(tester, "an event has no 'packet_size', which "
                                     "TORUS_NIC_RELIABLE needs");
    }

    while (torusctl_tester_take_packet(tester, (const void *)(data + offset),
                                       MIN(stride, event->length - offset)) &&
           ((offset += stride) < event->length)) {
    }

    /* As the protocol may. It shows events that share their memory. */
    memset(event->data, 0, MIN(event->length, sizeof(torusctl_packet_t)));
}

unsigned torusctl_tester_poll(torusctl_tester_t *tester)
{
    torus_nic_event_t events[TORUSCTL_TESTER_MAX_EVENTS];
    uint64_t now = torus_clock_now();
    unsigned i, count;

    torusctl_tester_calling(tester, "poll");
    count = tester->nic->ops->poll(tester->nic, events, tester->max_events,
                                   now);
    if (count > tester->max_events) {
        return torusctl_tester_fail(tester,
                                    "'poll' returned %u events, and max was %u",
                                    count, tester->max_events);
    }

    for (i = 0; i < count; ++i) {
        tester->last_traffic = now;
        if (events[i].type == TORUS_NIC_EVENT_REFUSED) {
            torusctl_tester_take_refusal(tester, &events[i]);
        } else {
            torusctl_tester_take_packets(tester, &events[i]);
        }
    }

    return count;
}

bool torusctl_tester_await(torusctl_tester_t *tester)
{
    if (torusctl_tester_poll(tester) == 0) {
        torusctl_tester_calling(tester, "arm");
        torusctl_packet_await(tester->nic, tester->last_traffic);
    }

    return torusctl_tester_is_well(tester);
}

/* Whether each packet of a volley has come back from one of its attempts. */
static bool torusctl_tester_has_all(const torusctl_tester_t *tester,
                                    uint32_t first, unsigned packets)
{
    uint32_t i, number;

    for (i = 0; i < packets; ++i) {
        for (number = first + i;
             (number < tester->sent) && !tester->seen[number];
             number += packets) {
        }

        if (number >= tester->sent) {
            return false;
        }
    }

    return true;
}

int torusctl_tester_try_trip(torusctl_tester_t *tester,
                             const torusctl_volley_t *volley, uint64_t timeout)
{
    unsigned packets = howmany(volley->length, volley->packet_size);
    uint64_t now = torus_clock_now(), send_due = now, give_up = now + timeout;
    uint32_t first = tester->sent;
    int error      = 0;

    for (; now < give_up; now = torus_clock_now()) {
        if (now >= send_due) {
            error = torusctl_tester_send(tester, volley);
            if (error == 0) {
                send_due = torusctl_tester_has(tester, TORUS_NIC_RELIABLE)
                                   ? TORUS_NEVER
                                   : (now + TORUSCTL_TESTER_RETRY);
            } else if (error != -EAGAIN) {
                return error;
            }
        }

        if (!torusctl_tester_await(tester)) {
            break;
        } else if (torusctl_tester_has_all(tester, first, packets)) {
            return 0;
        }
    }

    return error ?: -ETIMEDOUT;
}

bool torusctl_tester_trip(torusctl_tester_t *tester,
                          const torusctl_volley_t *volley)
{
    int error = torusctl_tester_try_trip(tester, volley, tester->timeout);

    return (error == 0) ||
           torusctl_tester_fail(
                   tester,
                   "%zu bytes in packets of %zu to %u:%u on path %u: %s%s",
                   volley->length, volley->packet_size, volley->dest.node,
                   volley->dest.slot, volley->path,
                   (error == -ETIMEDOUT) ? "" : "'send' fails: ",
                   (error == -ETIMEDOUT) ? "not all came back"
                                         : strerror(-error));
}
