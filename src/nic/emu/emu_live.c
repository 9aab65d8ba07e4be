/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * The NIC on the real clock, among processes. The sender walks the whole route
 * at once and leaves the packet, with its time of arrival, in the inbox.
 */

#include "emu_internal.h"

#include <errno.h>
#include <sys/param.h>

/*
 * Returns how many copies arrive, and sets when.
 *
 * Every link is booked from the time of sending. Booking a link from when the
 * packet will reach it would keep it idle until then, even for traffic that
 * gets there first. So the packet cuts through: it waits for the longest queue
 * on its way, and then for the sum of the latencies.
 */
static unsigned torus_emu_live_walk(torus_emu_nic_t *nic,
                                    torus_emu_parcel_t *header, uint64_t now)
{
    torus_emu_crossing_t whole = {.copies = 1};
    torus_emu_crossing_t hop;

    while (header->at != header->dest.node) {
        hop = torus_emu_link_cross(nic->emu, header, now, &nic->random);
        if (hop.copies == 0) {
            return 0;
        }

        whole.copies = MAX(whole.copies, hop.copies);
        whole.sent   = MAX(whole.sent, hop.sent);
        whole.delay += hop.delay;
    }

    /* With nothing to wait for it stays due at 0, and is read in place. */
    if ((whole.sent > 0) || (whole.delay > 0)) {
        header->due = MAX(MAX(header->due, now), whole.sent) + whole.delay;
    }

    return whole.copies;
}

/* Returns what the inbox said, or 0 if the parcel never got there. */
static int torus_emu_live_carry(torus_emu_nic_t *nic,
                                torus_emu_parcel_t *header,
                                torus_emu_payload_t payload, uint64_t now)
{
    unsigned copies = torus_emu_live_walk(nic, header, now);
    int ret         = 0;

    for (; (copies > 0) && (ret == 0); --copies) {
        ret = torus_emu_inbox_post(nic, header, payload, now);
    }

    return ret;
}

static bool torus_emu_live_launch(torus_emu_nic_t *nic,
                                  torus_emu_parcel_t header,
                                  torus_emu_payload_t payload, uint64_t now)
{
    bool lossless = nic->emu->header->hardware.lossless;
    int ret;

    /* Asking first keeps a sender that waits from using up the links */
    if (lossless && torus_emu_inbox_is_crowded(nic->emu, header.dest, now)) {
        return false;
    }

    ret = torus_emu_live_carry(nic, &header, payload, now);
    if (ret == -ECONNREFUSED) {
        torus_emu_parcel_refuse(&header);
        torus_emu_live_carry(nic, &header, payload, now);
    }

    return !lossless || (ret != -EAGAIN);
}

static int torus_emu_live_send(torus_nic_t *super,
                               const torus_nic_burst_t *burst, uint64_t now)
{
    torus_emu_nic_t *nic = (torus_emu_nic_t *)super;

    /* Threads read the clock before they take turns at the NIC; a step back
     * would reorder packets. */
    nic->latest = MAX(nic->latest, now);
    return torus_emu_nic_send(nic, burst, nic->latest, torus_emu_live_launch);
}

static unsigned torus_emu_live_poll(torus_nic_t *super,
                                    torus_nic_event_t *events, unsigned max,
                                    uint64_t now)
{
    torus_emu_nic_t *nic = (torus_emu_nic_t *)super;
    bool lossless        = nic->emu->header->hardware.lossless;
    unsigned count       = 0;
    torus_emu_parcel_t *parcel;

    torus_emu_inbox_release(nic);
    while ((count < max) && !(lossless && torus_emu_nic_is_full(nic)) &&
           ((parcel = torus_emu_inbox_take(nic)) != NULL)) {
        if (parcel->due == 0) {
            events[count++] = torus_emu_parcel_event(parcel);
        } else {
            torus_emu_nic_hold(nic, torus_emu_parcel_clone(parcel));
        }
    }

    return count +
           torus_emu_nic_poll_held(nic, events + count, max - count, now);
}

static uint64_t torus_emu_live_arm(torus_nic_t *super, uint64_t now)
{
    torus_emu_nic_t *nic = (torus_emu_nic_t *)super;

    return torus_emu_inbox_arm(nic) ? MAX(now, torus_emu_queue_due(&nic->held))
                                    : now;
}

static void torus_emu_live_close(torus_nic_t *super)
{
    torus_emu_inbox_close((torus_emu_nic_t *)super);
    torus_emu_nic_destroy((torus_emu_nic_t *)super);
}

static const torus_nic_ops_t torus_emu_live_ops = {
        .close     = torus_emu_live_close,
        .paths     = torus_emu_nic_paths,
        .node_name = torus_emu_nic_node_name,
        .send      = torus_emu_live_send,
        .poll      = torus_emu_live_poll,
        .arm       = torus_emu_live_arm,
};

int torus_emu_live_open(torus_emu_nic_t *nic)
{
    torus_emu_header_t *header = nic->emu->header;
    uint64_t serial            = atomic_fetch_add(&header->nics_opened, 1);

    nic->random    = header->seed + (serial << 32);
    nic->super.ops = &torus_emu_live_ops;
    return torus_emu_inbox_open(nic);
}
