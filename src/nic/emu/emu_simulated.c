/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * The NIC on a virtual clock. With one thread in charge of time, a packet can
 * take each link at the moment that it gets there: links are exact
 * first-in, first-out queues, and nodes store and forward.
 */

#include "emu_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static void torus_emu_simulated_forward(torus_emu_t *emu,
                                        torus_emu_parcel_t *parcel)
{
    torus_emu_crossing_t crossing = torus_emu_link_cross(emu, parcel,
                                                         parcel->due,
                                                         &emu->random);

    if (crossing.copies == 0) {
        free(parcel);
        return;
    }

    parcel->due = MAX(parcel->due, crossing.sent) + crossing.delay;
    if (crossing.copies > 1) {
        torus_emu_queue_push(&emu->in_flight, torus_emu_parcel_clone(parcel));
    }

    torus_emu_queue_push(&emu->in_flight, parcel);
}

static torus_emu_nic_t *torus_emu_simulated_find(const torus_emu_t *emu,
                                                 torus_nic_addr_t addr)
{
    torus_emu_nic_t *nic = (addr.slot < TORUS_EMU_SLOTS) ? emu->nics[addr.slot]
                                                         : NULL;

    return ((nic != NULL) && (nic->super.attr.addr.node == addr.node)) ? nic
                                                                       : NULL;
}

static void torus_emu_simulated_deliver(torus_emu_t *emu,
                                        torus_emu_parcel_t *parcel)
{
    torus_nic_addr_t dest = parcel->dest;
    torus_emu_nic_t *nic  = torus_emu_simulated_find(emu, dest);

    if (nic != NULL) {
        torus_emu_nic_hold(nic, parcel);
        emu->arrival_cb(emu->arrival_arg, dest);
    } else if (parcel->type == TORUS_NIC_EVENT_PACKETS) {
        torus_emu_parcel_refuse(parcel);
        torus_emu_queue_push(&emu->in_flight, parcel);
    } else {
        free(parcel);
    }
}

uint64_t torus_emu_advance(torus_emu_t *emu, uint64_t now)
{
    torus_emu_parcel_t *parcel;

    while ((parcel = torus_emu_queue_pop(&emu->in_flight, now)) != NULL) {
        if (parcel->at == parcel->dest.node) {
            torus_emu_simulated_deliver(emu, parcel);
        } else {
            torus_emu_simulated_forward(emu, parcel);
        }
    }

    return torus_emu_queue_due(&emu->in_flight);
}

static bool
torus_emu_simulated_launch(torus_emu_nic_t *nic, torus_emu_parcel_t header,
                           torus_emu_payload_t payload, uint64_t now)
{
    torus_emu_t *emu          = nic->emu;
    torus_emu_nic_t *receiver = torus_emu_simulated_find(emu, header.dest);
    bool lossless             = emu->header->hardware.lossless;
    torus_emu_parcel_t *parcel;

    if (lossless && (receiver != NULL) && torus_emu_nic_is_full(receiver)) {
        return false;
    }

    header.due = now;
    parcel     = torus_emu_parcel_create(&header, payload);
    if (lossless && (parcel != NULL) && (header.at != header.dest.node)) {
        /* So that the very next send finds it in the first link's queue */
        torus_emu_simulated_forward(emu, parcel);
    } else {
        torus_emu_queue_push(&emu->in_flight, parcel);
    }

    return !lossless || (parcel != NULL);
}

static int torus_emu_simulated_send(torus_nic_t *nic,
                                    const torus_nic_burst_t *burst,
                                    uint64_t now)
{
    return torus_emu_nic_send((torus_emu_nic_t *)nic, burst, now,
                              torus_emu_simulated_launch);
}

static unsigned torus_emu_simulated_poll(torus_nic_t *nic,
                                         torus_nic_event_t *events,
                                         unsigned max, uint64_t now)
{
    return torus_emu_nic_poll_held((torus_emu_nic_t *)nic, events, max, now);
}

static uint64_t torus_emu_simulated_arm(torus_nic_t *nic, uint64_t now)
{
    return MAX(now, torus_emu_queue_due(&((torus_emu_nic_t *)nic)->held));
}

static void torus_emu_simulated_close(torus_nic_t *super)
{
    torus_emu_nic_t *nic = (torus_emu_nic_t *)super;

    nic->emu->nics[super->attr.addr.slot] = NULL;
    torus_emu_nic_destroy(nic);
}

static const torus_nic_ops_t torus_emu_simulated_ops = {
        .close     = torus_emu_simulated_close,
        .paths     = torus_emu_nic_paths,
        .node_name = torus_emu_nic_node_name,
        .send      = torus_emu_simulated_send,
        .poll      = torus_emu_simulated_poll,
        .arm       = torus_emu_simulated_arm,
};

int torus_emu_simulated_open(torus_emu_nic_t *nic)
{
    unsigned slot;

    for (slot = TORUS_EMU_FIRST_SLOT; slot < TORUS_EMU_SLOTS; ++slot) {
        if (nic->emu->nics[slot] == NULL) {
            nic->emu->nics[slot]      = nic;
            nic->super.attr.addr.slot = slot;
            nic->super.ops            = &torus_emu_simulated_ops;
            return 0;
        }
    }

    return -ENOSPC;
}
