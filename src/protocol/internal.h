/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_PROTOCOL_INTERNAL_H_
#define TORUS_PROTOCOL_INTERNAL_H_

/* What the parts of the protocol call in each other. */

#include "protocol.h"
#include "wire.h"

#include <ucs/sys/math.h>

/* The window that a stream may assume before it has heard from its receiver,
 * and that it keeps when the receiver is short of memory. */
#define TORUS_WINDOW_ASSURED (256 * UCS_KBYTE)

/* With more than this waiting, time on the wire outweighs extra hops. */
#define TORUS_BULK_BYTES (32 * UCS_KBYTE)

/* Long enough for a reply to carry the acknowledgement, and well within the
 * sender's patience. */
#define TORUS_ACK_DELAY (500 * TORUS_USEC)

/* A path with this many unanswered probes is given no more data. */
#define TORUS_STRIKES_SUSPECT 2

/* With this many, its data may be moved to other paths. */
#define TORUS_STRIKES_DOWN 3

#define torus_conn_for_each_path(_path, _conn) \
    for ((_path) = (_conn)->paths; \
         (_path) < ((_conn)->paths + (_conn)->path_count); ++(_path))


/* Consecutive packets sent in one burst, and not yet acknowledged. */
typedef struct {
    ucs_queue_elem_t queue;
    uint64_t offset;
    uint64_t sent;
    uint32_t length;
    uint32_t number; /* Of the first packet */
    uint16_t stride; /* Payload of each packet but the last */
    uint16_t lead;   /* How much less the first has */
} torus_flight_t;


/* Packet numbers wrap: how far a is ahead of b. */
static inline int32_t torus_number_diff(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b);
}

static inline bool torus_conn_is_over(const torus_conn_t *conn)
{
    return (conn->end != TORUS_END_NONE) || conn->aborting;
}

/* conn.c */

void torus_conn_end(torus_conn_t *conn, torus_end_t end);

/* Notes that the connection is in use, and has a timer due by then. */
void torus_conn_schedule(torus_conn_t *conn, uint64_t due);

/* lossless.c */

/* Sends some of the unsent bytes; returns how many, or the NIC's error. */
ssize_t torus_lossless_send(torus_conn_t *conn, torus_path_t *path,
                            size_t length, uint64_t now);

void torus_lossless_receive(torus_conn_t *conn, uint64_t offset, void *data,
                            size_t length, uint64_t now);

/* Handles the sequels at the start of some packets; returns their length. */
size_t torus_lossless_receive_sequels(torus_proto_t *proto, char *packets,
                                      size_t length, size_t packet_size,
                                      uint64_t now);

/* Takes the offset of a DATA or PROBE packet. Aborts and returns false if it
 * shows that the NIC has lost something after all. */
bool torus_lossless_audit(torus_conn_t *conn, uint64_t offset);

/* packet.c */

void torus_packet_header(torus_conn_t *conn, const torus_path_t *path,
                         torus_packet_type_t type, torus_wire_header_t *header);

/* Writes the pending acknowledgements and returns how many. */
unsigned torus_packet_acks(const torus_conn_t *conn, torus_wire_ack_t *acks,
                           uint64_t now);

/* Notes that they have been sent. */
void torus_packet_acks_sent(torus_conn_t *conn);

int torus_packet_send_burst(torus_proto_t *proto,
                            const torus_nic_burst_t *burst, uint64_t now);

/* Sends a packet with no stream bytes, padded to size if that is not 0. */
void torus_packet_send_control(torus_conn_t *conn, torus_path_t *path,
                               torus_packet_type_t type, size_t size,
                               uint64_t now);

void torus_packet_send_acks(torus_conn_t *conn, uint64_t now);

/* Answers a packet that belongs to no open connection. */
void torus_packet_send_closed(torus_proto_t *proto,
                              const torus_wire_header_t *cause, uint64_t now);

/* path.c */

void torus_path_init(torus_path_t *path, const torus_nic_path_t *route,
                     const torus_nic_attr_t *attr);

/* The path for the next burst among those not in the busy mask, or NULL. */
torus_path_t *torus_path_choose(torus_conn_t *conn, unsigned busy);

/* Counts the connection as one that keeps its shortest paths busy, or not. */
void torus_path_set_bulk(torus_conn_t *conn, bool bulk);

/* Tries longer packets on the path, if it is time to. */
void torus_path_search_size(torus_conn_t *conn, torus_path_t *path,
                            uint64_t now);

void torus_path_reset_size(torus_conn_t *conn, torus_path_t *path);

/* Gives up on all that is in flight on the path. */
void torus_path_fail(torus_conn_t *conn, torus_path_t *path);

/* Returns whether the acknowledgement was news. */
bool torus_path_acknowledge(torus_conn_t *conn, const torus_wire_ack_t *ack,
                            uint64_t now);

/* send.c */

/* Sends as much as the windows allow, leaving less than min_length unsent. */
void torus_conn_send(torus_conn_t *conn, size_t min_length, uint64_t now);

/* receive.c */

void torus_proto_handle_event(torus_proto_t *proto,
                              const torus_nic_event_t *event, uint64_t now);

void torus_conn_deliver(torus_conn_t *conn, void *data, size_t length);

/* Keeps bytes that cannot be delivered yet; false if there is no room. */
bool torus_conn_store(torus_conn_t *conn, uint64_t offset, const void *data,
                      size_t length);

/* Delivers what the inbox has in order, during a pause only if forced. */
void torus_conn_drain(torus_conn_t *conn, bool force);

void torus_conn_drop_inbox(torus_conn_t *conn);

void torus_conn_ack_by(torus_conn_t *conn, uint64_t due);

/* timer.c */

/* Starts the path's timeout, unless it is running. */
void torus_path_start_clock(torus_conn_t *conn, torus_path_t *path,
                            uint64_t now);

void torus_proto_run_timers(torus_proto_t *proto, uint64_t now);

#endif
