/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "internal.h"

#include <string.h>

/* Numbers start just below their wrap, so that every stream tests it. */
#define TORUS_FIRST_NUMBER ((uint32_t)-1000)

/* More streams than this overflow their port if their windows all double. */
#define TORUS_CROWD_STREAMS 2

/* Losses of long packets in a row that mean the path's MTU has shrunk. */
#define TORUS_SIZE_DOUBTS_MAX 3

/* The search for a size is repeated after this, doubling up to 10 s. */
#define TORUS_SIZE_SEARCH_INTERVAL  (20 * TORUS_MSEC)
#define TORUS_SIZE_SEARCH_DOUBLINGS 9

/* Between searches on any two paths: one's result serves the others too. */
#define TORUS_SIZE_SEARCH_GAP (2 * TORUS_MSEC)


void torus_path_init(torus_path_t *path, const torus_nic_path_t *route,
                     const torus_nic_attr_t *attr)
{
    memset(path, 0, sizeof(*path));
    ucs_queue_head_init(&path->flights);
    torus_congestion_init(&path->congestion);
    path->route        = *route;
    path->next_number  = TORUS_FIRST_NUMBER;
    path->acked_number = TORUS_FIRST_NUMBER - 1;
    path->packet_size  = attr->safe_packet;
}

static bool torus_path_is_detour(const torus_conn_t *conn,
                                 const torus_path_t *path)
{
    return path->route.hops > conn->paths[0].route.hops;
}

void torus_path_set_bulk(torus_conn_t *conn, bool bulk)
{
    torus_path_t *path;

    if (conn->tx.bulk == bulk) {
        return;
    }

    conn->tx.bulk = bulk;
    torus_conn_for_each_path(path, conn) {
        if (!torus_path_is_detour(conn, path)) {
            conn->proto->port_demand[path->route.port] += bulk ? 1 : -1;
        }
    }
}

/* To the nearest packet, but one may always go. */
static bool torus_path_is_full(const torus_path_t *path)
{
    return (path->in_flight > 0) &&
           ((path->in_flight + (path->packet_size / 2U)) >=
            path->congestion.window);
}

/* Equally full windows drain in equal times, whatever the paths' speeds. A
 * lossless NIC has no windows, and its paths take turns. */
static bool torus_path_is_emptier(const torus_conn_t *conn,
                                  const torus_path_t *a, const torus_path_t *b)
{
    if (conn->proto->lossless) {
        return a->sent_up_to < b->sent_up_to;
    }

    return ((uint64_t)a->in_flight * b->congestion.window) <
           ((uint64_t)b->in_flight * a->congestion.window);
}

/* A detour takes more cables from other streams than it adds to ours, so it
 * is for a port that none of them needs. That is known only at a progress: by
 * then the owner has started all the streams of an exchange. */
static bool torus_path_may_detour(const torus_conn_t *conn,
                                  const torus_path_t *path)
{
    return conn->tx.bulk && conn->proto->progressing &&
           (conn->proto->port_demand[path->route.port] == 0);
}

torus_path_t *torus_path_choose(torus_conn_t *conn, unsigned busy)
{
    torus_path_t *path, *best = NULL;
    bool have_live = false;

    torus_conn_for_each_path(path, conn) {
        if (path->strikes >= TORUS_STRIKES_SUSPECT) {
            continue;
        }

        if (have_live && torus_path_is_detour(conn, path) &&
            !torus_path_may_detour(conn, path)) {
            continue;
        }

        have_live = true;
        if (torus_path_is_full(path)) {
            path->congestion.limited = true;
        } else if (!(busy & UCS_BIT(path->route.plane))) {
            if (!conn->tx.bulk) {
                return path;
            }

            if ((best == NULL) || torus_path_is_emptier(conn, path, best)) {
                best = path;
            }
        }
    }

    return best;
}

void torus_path_search_size(torus_conn_t *conn, torus_path_t *path,
                            uint64_t now)
{
    /* UDP's payload at the usual MTUs: standard and jumbo frames */
    static const size_t usual_sizes[] = {1472, 8972};
    size_t max = ucs_min(conn->proto->nic->attr.max_packet, UINT16_MAX);
    unsigned i;

    /* Most fabrics have one MTU. The first loss takes a wrong guess back. */
    if (!path->size_tried && (conn->proto->usual_packet > path->packet_size)) {
        path->packet_size = conn->proto->usual_packet;
        path->size_doubts = TORUS_SIZE_DOUBTS_MAX - 1;
        path->size_tried  = true;
    }

    if ((path->packet_size >= max) || (now < path->size_search_due) ||
        (now < conn->proto->size_search_due)) {
        return;
    }

    conn->proto->size_search_due = now + TORUS_SIZE_SEARCH_GAP;
    for (i = 0; i < ucs_static_array_size(usual_sizes); ++i) {
        if ((usual_sizes[i] > path->packet_size) && (usual_sizes[i] < max)) {
            torus_packet_send_control(conn, path, TORUS_PACKET_SIZE,
                                      usual_sizes[i], now);
        }
    }

    torus_packet_send_control(conn, path, TORUS_PACKET_SIZE, max, now);
    path->size_search_due = now +
                            (TORUS_SIZE_SEARCH_INTERVAL << path->size_searches);
    path->size_searches += (path->size_searches < TORUS_SIZE_SEARCH_DOUBLINGS);
}

void torus_path_reset_size(torus_conn_t *conn, torus_path_t *path)
{
    path->packet_size     = conn->proto->nic->attr.safe_packet;
    path->size_doubts     = 0;
    path->size_searches   = 0;
    path->size_search_due = 0;
}

void torus_path_fail(torus_conn_t *conn, torus_path_t *path)
{
    ++conn->proto->counters.path_failures;
    ucs_queue_splice(&conn->tx.lost, &path->flights);
    torus_congestion_restart(&path->congestion, path->packet_size);
    path->in_flight = 0;
    path->strikes   = ucs_max(path->strikes, TORUS_STRIKES_DOWN);
    torus_list_join(&conn->proto->ready, &conn->ready);
}

/* The bytes that the flight's packets before this number carry. */
static uint32_t torus_flight_bytes_before(const torus_flight_t *flight,
                                          uint32_t number)
{
    int64_t packets = torus_number_diff(number, flight->number);

    return (packets <= 0) ? 0
                          : ucs_min((packets * flight->stride) - flight->lead,
                                    flight->length);
}

/* Removes whole packets from the head of a flight that has more. */
static void torus_flight_trim(torus_flight_t *flight, uint32_t length)
{
    flight->number += (length + flight->lead) / flight->stride;
    flight->lead = 0;
    flight->offset += length;
    flight->length -= length;
}

static torus_flight_t *torus_path_oldest(torus_path_t *path)
{
    return ucs_queue_is_empty(&path->flights)
                   ? NULL
                   : ucs_queue_head_elem_non_empty(&path->flights,
                                                   torus_flight_t, queue);
}

/* A path keeps order, so a packet before an acknowledged run, and not itself
 * acknowledged, is lost. Returns how many bytes were. */
static uint32_t torus_path_lose_before(torus_conn_t *conn, torus_path_t *path,
                                       uint32_t number)
{
    torus_flight_t *flight, *part;
    uint32_t length, total = 0;

    while (((flight = torus_path_oldest(path)) != NULL) &&
           ((length = torus_flight_bytes_before(flight, number)) > 0)) {
        part = (length < flight->length) ? torus_pool_get(&conn->proto->flights)
                                         : NULL;
        if (part != NULL) {
            *part        = *flight;
            part->length = length;
            torus_flight_trim(flight, length);
        } else {
            /* With no memory to split it, all of it is sent again */
            part = flight;
            ucs_queue_pull_non_empty(&path->flights);
        }

        total += part->length;
        ucs_queue_push(&conn->tx.lost, &part->queue);
    }

    return total;
}

/* Returns how many bytes have arrived. */
static uint32_t torus_path_retire_run(torus_conn_t *conn, torus_path_t *path,
                                      const torus_wire_ack_t *ack, uint64_t now)
{
    uint64_t delay = ack->delay * TORUS_USEC;
    uint32_t length, total = 0;
    torus_flight_t *flight;
    uint64_t sent = 0;
    bool timed    = false;

    while (((flight = torus_path_oldest(path)) != NULL) &&
           ((length = torus_flight_bytes_before(flight, ack->last + 1)) > 0)) {
        if ((length + sizeof(torus_wire_header_t)) >= path->packet_size) {
            path->size_doubts = 0;
        }

        /* The delay is known only for the run's last packet */
        timed = torus_flight_bytes_before(flight, ack->last) < length;
        sent  = flight->sent;
        total += length;
        if (length < flight->length) {
            torus_flight_trim(flight, length);
        } else {
            ucs_queue_pull_non_empty(&path->flights);
            torus_pool_put(&conn->proto->flights, flight);
        }
    }

    conn->tx.answered = ucs_max(conn->tx.answered, sent);
    if (timed && (now > (sent + delay))) {
        torus_congestion_sample(&path->congestion, now - sent - delay,
                                ack->arrival - (sent / TORUS_CONGESTION_TICK));
    }

    return total;
}

static void torus_path_acknowledge_run(torus_conn_t *conn, torus_path_t *path,
                                       const torus_wire_ack_t *ack,
                                       uint64_t now)
{
    size_t safe = conn->proto->nic->attr.safe_packet;
    uint32_t lost, arrived;

    if ((path->strikes > 0) && (ack->last == (path->next_number - 1))) {
        /* This answers the latest probe */
        conn->tx.answered = ucs_max(conn->tx.answered, path->clock_start);
    }

    lost    = torus_path_lose_before(conn, path, ack->first);
    arrived = torus_path_retire_run(conn, path, ack, now);

    path->in_flight -= lost + arrived;
    path->acked_number       = ack->last;
    path->strikes            = 0;
    path->clock_start        = now;
    path->congestion.crowded = conn->proto->port_demand[path->route.port] >
                               TORUS_CROWD_STREAMS;
    if ((lost + arrived) > 0) {
        torus_congestion_update(&path->congestion, arrived, lost,
                                path->in_flight, path->packet_size);
    }

    if (((lost + sizeof(torus_wire_header_t)) > safe) &&
        (++path->size_doubts >= TORUS_SIZE_DOUBTS_MAX)) {
        torus_path_reset_size(conn, path);
    }
}

bool torus_path_acknowledge(torus_conn_t *conn, const torus_wire_ack_t *ack,
                            uint64_t now)
{
    torus_path_t *path;

    torus_conn_for_each_path(path, conn) {
        if (path->route.plane != ack->plane) {
            continue;
        }

        if ((ack->size > path->packet_size) &&
            (ack->size <= conn->proto->nic->attr.max_packet)) {
            path->packet_size         = ack->size;
            path->size_tried          = true;
            conn->proto->usual_packet = ack->size;
        }

        if (ack->has_run &&
            (torus_number_diff(ack->last, path->acked_number) > 0) &&
            (torus_number_diff(path->next_number, ack->last) > 0) &&
            (torus_number_diff(ack->last, ack->first) >= 0)) {
            torus_path_acknowledge_run(conn, path, ack, now);
            return true;
        }
    }

    return false;
}
