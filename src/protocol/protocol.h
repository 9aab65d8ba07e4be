/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_PROTOCOL_H_
#define TORUS_PROTOCOL_H_

/*
 * The fabric protocol: between two interfaces, a reliable, ordered and
 * flow-controlled stream of bytes each way, striped over all paths. There is
 * no handshake. It reads no clock and does I/O only through its NIC.
 *
 * The owner serializes all calls, and progresses it by calling
 * torus_proto_receive and then torus_proto_transmit. Callbacks come only from
 * torus_proto_receive. They may write to, detach, abort or create any
 * connection and may pause, but must not progress or clean up.
 *
 * The structures are here to be embedded. The owner reads only "nic",
 * "counters", "addr" and "end", and sets only "prompt_writes".
 */

#include "congestion.h"
#include "inbox.h"
#include "outbox.h"

#include <base/clock.h>
#include <base/list.h>
#include <base/peer_end.h>
#include <nic/torus_nic.h>

typedef struct torus_proto torus_proto_t;
typedef struct torus_conn torus_conn_t;


typedef struct {
    /* The connection to the interface with this token. If there is none, makes
     * one to addr, or returns NULL if addr is NULL or memory is short. Ended
     * connections must be kept for TORUS_CONN_TOMBSTONE, so that late packets
     * do not start a stream again. */
    torus_conn_t *(*lookup)(torus_proto_t *proto, uint64_t token,
                            const torus_nic_addr_t *addr);

    /* The next bytes of the stream, writable, and valid during the call. */
    void (*deliver)(torus_conn_t *conn, void *data, size_t length);

    /* Called once, after the last delivery, with conn->end set. Nothing is
     * borrowed any more. */
    void (*ended)(torus_conn_t *conn);
} torus_proto_callbacks_t;

/* Twice IP's customary limit on the life of a packet. */
#define TORUS_CONN_TOMBSTONE (120 * TORUS_SEC)


typedef struct {
    uint64_t tx_packets;
    uint64_t rx_packets;
    uint64_t resent_bytes;
    uint64_t dropped_packets; /* Malformed, or not for this interface */
    uint64_t path_failures;
} torus_proto_counters_t;


/* The sending side of one plane. */
typedef struct {
    ucs_queue_head_t flights;
    torus_congestion_t congestion;
    torus_nic_path_t route;
    uint64_t clock_start;  /* Its timeout runs from here */
    uint64_t silent_since; /* When the first unanswered probe left */
    uint64_t size_search_due;
    uint64_t sent_up_to; /* Of the stream, on a lossless NIC */
    uint32_t next_number;
    uint32_t acked_number;
    uint32_t in_flight;   /* Bytes */
    uint32_t unsolicited; /* Bytes since an acknowledgement was asked for */
    uint16_t packet_size;
    uint8_t size_searches;
    uint8_t size_doubts; /* Long packets lost since a full one arrived */
    bool size_tried;     /* Has had more than the safe packet size */
    uint8_t strikes;     /* Unanswered probes */
} torus_path_t;


/* The receiving side of one plane: what the next acknowledgement will say. */
typedef struct {
    uint32_t first;
    uint32_t last;
    uint32_t arrival; /* Of the last, in wrapping microseconds */
    uint16_t size;
    bool has_run;
} torus_run_t;


struct torus_conn {
    torus_proto_t *proto;
    uint64_t token;
    torus_nic_addr_t addr;
    torus_end_t end;
    bool aborting; /* Will end at the next timer */

    struct {
        torus_outbox_t outbox;
        ucs_queue_head_t lost; /* Flights to send again */
        uint64_t next;         /* The first byte never sent */
        uint64_t limit;        /* The end of the peer's window */
        uint64_t consumed;     /* By the peer; kept after the end */
        uint64_t answered;     /* When the latest acknowledged packet left */
        uint64_t retry_due;    /* After the NIC or memory had no room */
        uint32_t epoch;        /* Of the burst that writes counts */
        uint32_t writes;
        bool prompt;       /* The last write is to leave at once */
        uint8_t ack_plane; /* On which acknowledgements reach us */
        bool bulk;         /* Counted in the protocol's port_demand */
    } tx;

    struct {
        torus_inbox_t *inbox;
        uint64_t received; /* Delivered or stored, on a lossless NIC */
        uint64_t consumed;
        uint64_t limit;
        uint64_t ack_due;
        torus_run_t runs[TORUS_NIC_MAX_PATHS];
        uint8_t news;      /* Planes with something to acknowledge */
        uint8_t ack_plane; /* On which the peer wants that */
        bool ack_everywhere;
    } rx;

    struct {
        uint64_t silence; /* Spent waiting since the peer or its node spoke */
        uint64_t checked; /* When that was last added to */
        uint64_t knocked;
        bool asking; /* Waiting for any sign of life */
        bool heard;  /* Since the previous keepalive round */
    } life;

    ucs_list_link_t ready;   /* Has something to transmit */
    ucs_list_link_t timed;   /* Has a timer running */
    ucs_list_link_t stalled; /* Has bytes that a pause held back */
    ucs_list_link_t open;    /* Has exchanged packets and not ended */

    unsigned path_count;
    torus_path_t paths[TORUS_NIC_MAX_PATHS];
};


struct torus_proto {
    torus_nic_t *nic;
    const torus_proto_callbacks_t *callbacks;
    uint64_t token;
    uint64_t timeout;
    bool lossless; /* The NIC is reliable: see lossless.c */
    bool paused;   /* Store bytes and deliver none */
    bool leaving;
    bool progressing; /* Between receive and transmit */

    /* How many writes to a peer leave at once before the next progress; later
     * ones wait for it, and share packets. The owner may change it. */
    uint32_t prompt_writes;
    uint32_t epoch;

    uint64_t timer_due;
    uint64_t keepalive_due;
    uint64_t stranger_due; /* When a stranger may next be answered */
    uint64_t size_search_due;
    uint16_t usual_packet; /* The size that the latest search found, or 0 */
    unsigned inbox_blocks;
    unsigned port_demand[TORUS_NIC_MAX_PATHS]; /* Bulk streams that have a
                                                  shortest path by each port */
    ucs_list_link_t ready;
    ucs_list_link_t timed;
    ucs_list_link_t stalled;
    ucs_list_link_t open;
    torus_pool_t blocks;
    torus_pool_t flights;
    torus_proto_counters_t counters;
};


/* The token is a random secret that peers learn from our address. A peer whose
 * node stays silent for the timeout is cut off. */
void torus_proto_init(torus_proto_t *proto, torus_nic_t *nic,
                      const torus_proto_callbacks_t *callbacks, uint64_t token,
                      uint64_t timeout);

/* After all its connections; the NIC stays open. */
void torus_proto_cleanup(torus_proto_t *proto);

/* Equal on interfaces that understand each other; 0 unless it is lossless. */
unsigned torus_proto_dialect(const torus_proto_t *proto);

/* Handles arrived packets and timers; returns the number of NIC events. */
unsigned torus_proto_receive(torus_proto_t *proto, uint64_t now);

/* Sends what is held back, and acknowledgements. */
void torus_proto_transmit(torus_proto_t *proto, uint64_t now);

/* When to progress next if no packet comes: 0 if there is work now. */
uint64_t torus_proto_deadline(torus_proto_t *proto);

/* Starts to finish every stream and say goodbye; what comes is discarded.
 * Progress it until torus_proto_has_left, or until patience runs out. */
void torus_proto_leave(torus_proto_t *proto, uint64_t now);

bool torus_proto_has_left(torus_proto_t *proto);

/* Changes whenever the peer of an open connection consumes more. */
uint64_t torus_proto_consumed(torus_proto_t *proto);

/* Counts the paths of the open connections, and those that are not down. */
void torus_proto_count_paths(torus_proto_t *proto, unsigned *paths_p,
                             unsigned *live_p);

/* Returns false if there is no such node. Sends nothing. */
bool torus_conn_init(torus_conn_t *conn, torus_proto_t *proto, uint64_t token,
                     torus_nic_addr_t addr);

void torus_conn_cleanup(torus_conn_t *conn);

/* Gives up on a peer: nothing more is sent or delivered, nothing stays
 * borrowed, and the connection ends at the next progress. */
void torus_conn_abort(torus_conn_t *conn);

/* Stops using all borrowed memory; aborts if it cannot be copied. */
void torus_conn_detach(torus_conn_t *conn);

/* Makes sure that the peer is alive, or else ends the connection. */
void torus_conn_check(torus_conn_t *conn, uint64_t now);

/* How much more of a long transfer to write now: enough to keep the paths busy,
 * and no more, since whatever is written next must wait behind it. */
size_t torus_conn_appetite(const torus_conn_t *conn);

/* Sends what torus_conn_written asked to. */
void torus_conn_push(torus_conn_t *conn, uint64_t now);

static inline void torus_proto_pause(torus_proto_t *proto, bool paused)
{
    proto->paused = paused;
}

/* Whether torus_proto_transmit has anything to do. */
static inline bool torus_proto_has_output(torus_proto_t *proto)
{
    return !ucs_list_is_empty(&proto->ready);
}

/* Whether it is between a receive and its transmit. */
static inline bool torus_proto_is_progressing(const torus_proto_t *proto)
{
    return proto->progressing;
}

static inline torus_outbox_t *torus_conn_outbox(torus_conn_t *conn)
{
    return &conn->tx.outbox;
}

/* The bytes written so far, and those of them that the peer has consumed. */
static inline uint64_t torus_conn_position(const torus_conn_t *conn)
{
    return conn->tx.outbox.end;
}

static inline uint64_t torus_conn_consumed(const torus_conn_t *conn)
{
    return conn->tx.consumed;
}

/* Whether the peer may rely on its state. */
static inline bool torus_conn_is_in_use(const torus_conn_t *conn)
{
    return torus_list_is_linked(&conn->open) || (torus_conn_position(conn) > 0);
}

static inline bool torus_conn_is_aborting(const torus_conn_t *conn)
{
    return conn->aborting;
}

/* Whether something waits for the next transmit. */
static inline bool torus_conn_has_output(const torus_conn_t *conn)
{
    return torus_list_is_linked(&conn->ready);
}

/* The calls of torus_conn_written in the latest burst of writes. */
static inline uint32_t torus_conn_writes(const torus_conn_t *conn)
{
    return conn->tx.writes;
}

/* Bytes are written with the functions of outbox.h, to a connection that has
 * not ended, and each write is followed by one of these two calls. They return
 * whether to call torus_conn_push; if not, the bytes wait for the next
 * progress. This one is for bytes that more will follow: only a full burst is
 * pushed. */
static inline bool torus_conn_held(torus_conn_t *conn)
{
    torus_proto_t *proto = conn->proto;

    torus_list_join(&proto->ready, &conn->ready);
    if (conn->tx.epoch != proto->epoch) {
        conn->tx.epoch  = proto->epoch;
        conn->tx.writes = 0;
    }

    conn->tx.prompt = false;
    return !proto->progressing && ((conn->tx.outbox.end - conn->tx.next) >=
                                   proto->nic->attr.max_burst);
}

static inline bool torus_conn_written(torus_conn_t *conn)
{
    torus_proto_t *proto = conn->proto;
    bool full            = torus_conn_held(conn);

    conn->tx.prompt = !proto->progressing &&
                      (conn->tx.writes++ < proto->prompt_writes);
    return full || conn->tx.prompt;
}

#endif
