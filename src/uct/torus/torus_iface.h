/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_IFACE_H_
#define UCT_TORUS_IFACE_H_

/*
 * An interface: UCT's operations as records, over one of two devices.
 *
 * One lock covers an interface, its peers and its endpoints. It is let go
 * around every callback to the user, who may take the worker's async lock, and
 * meanwhile "progressing" keeps other threads from receiving.
 */

#include "torus_gauge.h"
#include "torus_md.h"
#include "torus_pace.h"
#include "torus_record.h"

#include <base/service.h>
#include <local/local.h>
#include <protocol/protocol.h>
#include <ucs/async/pipe.h>
#include <ucs/datastruct/khash.h>
#include <ucs/datastruct/string_buffer.h>
#include <ucs/sys/sys.h>

#define UCT_TORUS_MAX_IOV 16

/* Holds a node's name and coordinate. */
#define UCT_TORUS_NODE_NAME_MAX 96

typedef struct uct_torus_iface uct_torus_iface_t;
typedef struct uct_torus_peer uct_torus_peer_t;
typedef struct uct_torus_ep uct_torus_ep_t;

KHASH_MAP_INIT_INT64(uct_torus_peers, uct_torus_peer_t *)


typedef struct {
    uct_iface_config_t super;
    size_t seg_size;
    size_t ring_size;
    double timeout;
    double linger;
    char *report;
} uct_torus_iface_config_t;


typedef struct {
    uint64_t domain; /* Equal for interfaces that reach each other */
    uint32_t node;
} UCS_S_PACKED uct_torus_device_addr_t;


typedef struct {
    uint64_t token; /* Random, and needed to send to it */
    uint64_t place; /* Where its device finds it */
    uint32_t uid;
} UCS_S_PACKED uct_torus_iface_addr_t;


/* What a device tells UCP, in seconds and bytes a second. */
typedef struct {
    double latency;
    double overhead;
    double copy_bandwidth;   /* Of operations that fit one record */
    double stream_bandwidth; /* Of put_zcopy and get_zcopy */
} uct_torus_perf_t;


/* All but present, open and reaches are called with the lock held. */
typedef struct {
    const char *name;
    uct_device_type_t type;
    size_t peer_size;
    uct_iface_progress_func_t progress;

    int (*present)(const uct_torus_md_t *md);

    /* Sets the interface's addresses, perf and descriptors. */
    ucs_status_t (*open)(uct_torus_iface_t *iface,
                         const uct_torus_iface_config_t *config);

    /* Finishes what was accepted, and says goodbye. */
    void (*leave)(uct_torus_iface_t *iface);

    void (*close)(uct_torus_iface_t *iface);

    /* In the child of a fork: closes what shows peers that we are alive. */
    void (*disown)(uct_torus_iface_t *iface);

    /* Of an interface in our domain. */
    int (*reaches)(const uct_torus_iface_t *iface,
                   const uct_torus_iface_addr_t *addr);

    /* Receives, answers and sends once without calling the user, and returns
     * when to do so again if the service descriptor stays quiet. */
    uint64_t (*serve)(uct_torus_iface_t *iface, uint64_t now);

    /* Has the wake descriptor turn readable on news, and returns whether there
     * is none yet. Only the application drains it. */
    int (*arm)(uct_torus_iface_t *iface, int drain);

    void (*describe)(uct_torus_iface_t *iface, ucs_string_buffer_t *report);

    ucs_status_t (*peer_init)(uct_torus_peer_t *peer, uint64_t place);

    void (*peer_cleanup)(uct_torus_peer_t *peer);

    /* Whether it has state that the other side relies on. */
    int (*peer_in_use)(uct_torus_peer_t *peer);

    void (*peer_check)(uct_torus_peer_t *peer);

    void (*peer_abort)(uct_torus_peer_t *peer);

    /* Stops using the memory that write_data borrowed. */
    void (*peer_detach)(uct_torus_peer_t *peer);

    /* Sees to it that the peer acts on what it was sent even if it does not
     * poll. Returns whether to call again. */
    int (*peer_nudge)(uct_torus_peer_t *peer);

    /* "A to B", for an error message. */
    void (*peer_describe)(uct_torus_peer_t *peer, ucs_string_buffer_t *text);

    /* Sends some of the data as divisible records, and returns how much. It
     * may borrow the memory until the peer has consumed it; either way the
     * lender, if not NULL, is released once. */
    size_t (*write_data)(uct_torus_peer_t *peer, unsigned kind, void *data,
                         size_t length, torus_lender_t *lender);
} uct_torus_device_t;


typedef struct {
    uint64_t tx_messages;
    uint64_t tx_bytes;
    uint64_t rx_messages;
    uint64_t rx_bytes;
    uint64_t direct_bytes;
} uct_torus_counters_t;


/* The records that the application has written since its last progress. */
typedef struct {
    uint64_t start;   /* When one last left, or first was held; 0 if none */
    uint32_t longest; /* The most to one peer, not counting posts */
    uint16_t debt; /* Bursts still to be sent at once, for those that were late
                    */
    uint8_t long_run; /* Long bursts in a row */
    uint8_t held_post;
    uint8_t prompt_posts; /* The application computes after them */
} uct_torus_burst_t;


/* Whether to watch the rings for a moment before sleeping. */
typedef struct {
    uint64_t sent;  /* Records, when the interface was last armed */
    unsigned skips; /* Sleeps until the next try */
    unsigned backoff;
} uct_torus_spin_t;


struct uct_torus_iface {
    uct_base_iface_t super;
    torus_client_t client; /* Has the lock */
    uint8_t is_local;
    uint8_t progressing; /* A thread is in progress, maybe in a callback */
    uint8_t receiving;   /* And in the middle of a device's poll */
    uint8_t in_place;    /* Handlers may be called on the device's buffers */
    uint8_t aligned;     /* The user wants every message in a descriptor */
    uint8_t awaiting;    /* A reply is needed, whatever lies before it */
    uint8_t armed;
    uint8_t signalled;
    uint8_t async_ran; /* Callbacks that progress has yet to count */
    uint8_t left;      /* It has said goodbye */
    uint8_t inherited; /* It is the parent's, in the child of a fork */
    uint32_t seg_size;
    uct_torus_counters_t counters;

    /* What is left for the end of a progress */
    ucs_list_link_t active;   /* Peers with data to send, or to be nudged */
    ucs_queue_head_t done;    /* Operations to complete */
    ucs_list_link_t waiting;  /* Endpoints with pending requests */
    ucs_list_link_t failed;   /* Endpoints whose failure is to be reported */
    ucs_queue_head_t backlog; /* Messages that await their handler */
    size_t backlog_bytes;
    uct_torus_ep_t *dispatching; /* Its pending callback is running */
    pthread_t dispatcher;        /* On this thread */

    union {
        struct {
            torus_local_t local;
            uct_torus_spin_t spin;
            uint64_t served;       /* When the service thread last found work */
            unsigned served_polls; /* The poll count at its last turn */
        };
        struct {
            torus_proto_t proto;
            uct_torus_burst_t burst;
            uint64_t linger;
            uct_torus_pace_t pace;
            uct_torus_gauge_t gauge;
        };
    };

    const uct_torus_device_t *device;
    uct_torus_md_t *md;
    ucs_list_link_t md_link;
    uct_torus_seat_t *seat;
    uct_torus_device_addr_t device_addr;
    uct_torus_iface_addr_t addr;
    uct_torus_perf_t perf;
    char *report;

    khash_t(uct_torus_peers) peers; /* By token */
    ucs_list_link_t dirty;          /* Peers that a flush must ask */
    ucs_list_link_t ended;          /* Peers to forget, oldest first */
    torus_pool_t ops;
    torus_pool_t replies;
    size_t op_count;   /* Started and not completed */
    size_t done_count; /* Of those, the ones that are done */
    uint32_t next_ep_id;

    struct {
        size_t headroom;
        size_t alignment;
        size_t align_offset;
        uct_recv_desc_t release;
    } desc;

    int wake_fd;   /* The device's */
    int signal_fd; /* The service thread's way to wake the application */
    int event_fd;  /* An epoll set of those two */
    ucs_async_pipe_t async_pipe; /* To run async handlers in UCS's context */

    const void *poller; /* Names the thread that last polled in a crowd */
    int poller_changed; /* More than one thread has */
    uint64_t issued;    /* Messages and bytes copied directly, by then */
};


extern const uct_torus_device_t uct_torus_local_device;
extern const uct_torus_device_t uct_torus_fabric_device;


UCS_CLASS_DECLARE_NEW_FUNC(uct_torus_iface_t, uct_iface_t, uct_md_h,
                           uct_worker_h, const uct_iface_params_t *,
                           const uct_iface_config_t *);

/* With the lock held: says goodbye and writes the report, once. */
void uct_torus_iface_leave(uct_torus_iface_t *iface);

/* Stops using borrowed memory. Takes the lock. */
void uct_torus_iface_detach(uct_torus_iface_t *iface);

/* With the lock held: an armed application has something to progress. */
void uct_torus_iface_wake(uct_torus_iface_t *iface);

/* A setting in seconds, which may be "inf", as a span that can be added to. */
static inline uint64_t uct_torus_config_time(double seconds)
{
    return (uint64_t)(ucs_min(seconds, 1e9) * TORUS_SEC);
}

static UCS_F_ALWAYS_INLINE void uct_torus_iface_lock(uct_torus_iface_t *iface)
{
    torus_lock_acquire(&iface->client.lock);
}

static UCS_F_ALWAYS_INLINE void uct_torus_iface_unlock(uct_torus_iface_t *iface)
{
    torus_lock_release(&iface->client.lock);
}

static UCS_F_ALWAYS_INLINE uct_torus_iface_t *
uct_torus_iface(uct_iface_h tl_iface)
{
    return ucs_derived_of(tl_iface, uct_torus_iface_t);
}

#endif
