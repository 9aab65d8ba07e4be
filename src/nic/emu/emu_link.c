/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Links: their rules, and what they do to a packet. */

#include "emu_internal.h"

#include <topology/route.h>

#include <errno.h>
#include <sys/param.h>

/* Room for several senders' bursts; 8 ms at 500 Mbit/s. */
#define TORUS_EMU_DEFAULT_QUEUE (512 * 1024)

/* Nanoseconds; lets several full packets overtake at 500 Mbit/s. */
#define TORUS_EMU_MAX_HOLD_BACK 1e6

/* Seconds; these keep sums of times far from overflow. */
#define TORUS_EMU_MAX_LATENCY 60
#define TORUS_EMU_MAX_WAIT    1e6


/* False for NaN too. */
static bool torus_emu_is_within(double value, double low, double high)
{
    return (value >= low) && (value <= high);
}

const char *torus_emu_link_params_check(const torus_emu_link_params_t *params)
{
    if ((params->rate != 0) && !torus_emu_is_within(params->rate, 1, 1e15)) {
        return "a link's rate must be from 1 to 1e15 bytes a second";
    }

    if (!torus_emu_is_within(params->latency, 0, TORUS_EMU_MAX_LATENCY)) {
        return "a link's latency must be from 0 to 60 seconds";
    }

    if (!torus_emu_is_within(params->loss, 0, 1) ||
        !torus_emu_is_within(params->duplication, 0, 1) ||
        !torus_emu_is_within(params->reordering, 0, 1)) {
        return "loss, duplication and reordering must be from 0 to 100%";
    }

    return NULL;
}

void torus_emu_rules_set(torus_emu_rules_t *rules,
                         const torus_emu_link_params_t *params)
{
    double byte_time = (params->rate > 0) ? (1 / params->rate) : 0;
    size_t queue     = params->queue ?: TORUS_EMU_DEFAULT_QUEUE;
    double max_wait  = MIN((double)queue * byte_time, TORUS_EMU_MAX_WAIT);

    TORUS_EMU_STORE(rules->byte_time, byte_time * TORUS_SEC);
    TORUS_EMU_STORE(rules->loss, params->loss);
    TORUS_EMU_STORE(rules->duplication, params->duplication);
    TORUS_EMU_STORE(rules->reordering, params->reordering);
    TORUS_EMU_STORE(rules->latency,
                    (uint64_t)((params->latency * TORUS_SEC) + 0.5));
    TORUS_EMU_STORE(rules->max_wait, (uint64_t)(max_wait * TORUS_SEC));
    TORUS_EMU_STORE(rules->max_packet, params->max_packet ?: SIZE_MAX);
}

static torus_emu_link_t *torus_emu_link(const torus_emu_t *emu, unsigned node,
                                        unsigned port)
{
    return &emu->links[(node * TORUS_MAX_PORTS) + port];
}

torus_emu_link_t *torus_emu_link_find(const torus_emu_t *emu, unsigned node,
                                      unsigned port)
{
    if ((node >= torus_shape_nodes(&emu->shape)) ||
        (port >= (2 * emu->shape.ndims)) ||
        (torus_shape_neighbor(&emu->shape, node, port) < 0)) {
        return NULL;
    }

    return torus_emu_link(emu, node, port);
}

static torus_emu_rules_t *torus_emu_link_rules(const torus_emu_t *emu,
                                               torus_emu_link_t *link)
{
    /* Acquire: see the rules that were written before the flag. */
    return atomic_load_explicit(&link->has_rules, memory_order_acquire)
                   ? &link->rules
                   : &emu->header->rules;
}

int torus_emu_set_link(torus_emu_t *emu, unsigned node, unsigned port,
                       const torus_emu_link_params_t *params)
{
    torus_emu_link_t *link = torus_emu_link_find(emu, node, port);

    if (link == NULL) {
        return -ENODEV;
    }

    if (emu->header->hardware.lossless) {
        return -EPERM;
    }

    if (torus_emu_link_params_check(params) != NULL) {
        return -EINVAL;
    }

    torus_emu_rules_set(&link->rules, params);
    /* Release: pairs with torus_emu_link_rules. */
    atomic_store_explicit(&link->has_rules, true, memory_order_release);
    return 0;
}

int torus_emu_set_cable(torus_emu_t *emu, unsigned node, unsigned port,
                        torus_emu_cable_state_t state)
{
    torus_emu_link_t *link = torus_emu_link_find(emu, node, port);
    unsigned far_node;

    if (link == NULL) {
        return -ENODEV;
    }

    far_node = torus_shape_neighbor(&emu->shape, node, port);
    TORUS_EMU_STORE(link->state, state);
    TORUS_EMU_STORE(torus_emu_link(emu, far_node, port ^ 1)->state, state);
    return 0;
}

int torus_emu_link_counters(const torus_emu_t *emu, unsigned node,
                            unsigned port, torus_emu_counters_t *counters)
{
    torus_emu_link_t *link = torus_emu_link_find(emu, node, port);

    if (link == NULL) {
        return -ENODEV;
    }

    counters->packets    = TORUS_EMU_LOAD(link->packets);
    counters->bytes      = TORUS_EMU_LOAD(link->bytes);
    counters->lost       = TORUS_EMU_LOAD(link->lost);
    counters->overflowed = TORUS_EMU_LOAD(link->overflowed);
    return 0;
}

bool torus_emu_cable_is_whole(const torus_emu_t *emu, unsigned node,
                              unsigned port)
{
    torus_emu_link_t *link = torus_emu_link_find(emu, node, port);

    return (link != NULL) &&
           (TORUS_EMU_LOAD(link->state) == TORUS_EMU_CABLE_WHOLE);
}

/* Moves the parcel one hop along its route, and returns the link taken. */
static torus_emu_link_t *torus_emu_route_step(const torus_emu_t *emu,
                                              torus_emu_parcel_t *parcel)
{
    unsigned node = parcel->at;
    unsigned port = emu->header->hardware.one_route
                            ? torus_route_in_order(&emu->shape, node,
                                                   parcel->dest.node)
                            : torus_route_port(&emu->shape, parcel->plane, node,
                                               parcel->dest.node);

    parcel->at = torus_shape_neighbor(&emu->shape, node, port);
    return torus_emu_link(emu, node, port);
}

bool torus_emu_route_is_unplugged(const torus_emu_t *emu,
                                  const torus_emu_parcel_t *parcel)
{
    torus_emu_parcel_t scout = *parcel;

    return (scout.at != scout.dest.node) &&
           (TORUS_EMU_LOAD(torus_emu_route_step(emu, &scout)->state) ==
            TORUS_EMU_CABLE_UNPLUGGED);
}

int torus_emu_route_admit(const torus_emu_t *emu, torus_emu_parcel_t parcel,
                          uint64_t now)
{
    uint64_t max_wait = TORUS_EMU_LOAD(emu->header->rules.max_wait);
    torus_emu_link_t *link;
    int ret = 0;

    while (parcel.at != parcel.dest.node) {
        link = torus_emu_route_step(emu, &parcel);
        if (TORUS_EMU_LOAD(link->state) != TORUS_EMU_CABLE_WHOLE) {
            return -ENETDOWN;
        }

        if (TORUS_EMU_LOAD(link->busy_until) > (now + max_wait)) {
            ret = -EAGAIN;
        }
    }

    return ret;
}

bool torus_emu_route_is_uniform(const torus_emu_t *emu,
                                torus_emu_parcel_t parcel)
{
    torus_emu_rules_t *rules;

    while (parcel.at != parcel.dest.node) {
        rules = torus_emu_link_rules(emu, torus_emu_route_step(emu, &parcel));
        if ((TORUS_EMU_LOAD(rules->byte_time) > 0) ||
            (TORUS_EMU_LOAD(rules->loss) > 0) ||
            (TORUS_EMU_LOAD(rules->duplication) > 0) ||
            (TORUS_EMU_LOAD(rules->reordering) > 0) ||
            (TORUS_EMU_LOAD(rules->max_packet) < parcel.packet_size)) {
            return false;
        }
    }

    return true;
}

/* From 0 to just under 1, by SplitMix64: any state is a good seed. */
static double torus_emu_random(uint64_t *state)
{
    uint64_t bits = (*state += 0x9e3779b97f4a7c15);

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (double)((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

static bool torus_emu_happens(double chance, uint64_t *random)
{
    return (chance > 0) && (torus_emu_random(random) < chance);
}

static void torus_emu_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* Books the link's time behind all that waits; false if too much does. */
static bool torus_emu_link_book(torus_emu_link_t *link,
                                torus_emu_rules_t *rules, size_t bytes,
                                bool may_drop, uint64_t now, uint64_t *sent_p)
{
    double duration = (double)bytes * TORUS_EMU_LOAD(rules->byte_time);
    uint64_t busy_until;

    if (duration == 0) {
        return true;
    }

    busy_until = TORUS_EMU_LOAD(link->busy_until);
    do {
        if (may_drop &&
            (busy_until > (now + TORUS_EMU_LOAD(rules->max_wait)))) {
            return false;
        }

        *sent_p = MAX(busy_until, now) + (uint64_t)(duration + 0.5);
    } while (!atomic_compare_exchange_weak_explicit(&link->busy_until,
                                                    &busy_until, *sent_p,
                                                    memory_order_relaxed,
                                                    memory_order_relaxed));
    return true;
}

torus_emu_crossing_t torus_emu_link_cross(torus_emu_t *emu,
                                          torus_emu_parcel_t *parcel,
                                          uint64_t now, uint64_t *random)
{
    torus_emu_hardware_t hardware = emu->header->hardware;
    torus_emu_link_t *link        = torus_emu_route_step(emu, parcel);
    torus_emu_rules_t *rules      = torus_emu_link_rules(emu, link);
    size_t packets    = howmany(parcel->length, parcel->packet_size);
    size_t wire_bytes = parcel->length +
                        (hardware.small_packets
                                 ? 0
                                 : (packets * TORUS_EMU_FRAMING));
    torus_emu_crossing_t crossing = {0};

    /* What a lossless torus has admitted gets through */
    if ((!hardware.lossless &&
         (TORUS_EMU_LOAD(link->state) != TORUS_EMU_CABLE_WHOLE)) ||
        (parcel->packet_size > TORUS_EMU_LOAD(rules->max_packet)) ||
        torus_emu_happens(TORUS_EMU_LOAD(rules->loss), random)) {
        torus_emu_count(&link->lost, packets);
        return crossing;
    }

    if (!torus_emu_link_book(link, rules, wire_bytes, !hardware.lossless, now,
                             &crossing.sent)) {
        torus_emu_count(&link->overflowed, packets);
        return crossing;
    }

    torus_emu_count(&link->packets, packets);
    torus_emu_count(&link->bytes, parcel->length);
    crossing.copies = 1 + torus_emu_happens(TORUS_EMU_LOAD(rules->duplication),
                                            random);
    crossing.delay  = TORUS_EMU_LOAD(rules->latency);
    if (torus_emu_happens(TORUS_EMU_LOAD(rules->reordering), random)) {
        crossing.delay += (uint64_t)(torus_emu_random(random) *
                                     TORUS_EMU_MAX_HOLD_BACK);
    }

    return crossing;
}
