/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The local device: records through the rings of src/local. */

#include "torus_progress.h"

#include <sys/random.h>
#include <unistd.h>

/* Each piece of a transfer costs a wait for a cache line, but the reader cannot
 * start on one until it is whole. So pieces are short for a short transfer with
 * nothing behind it, and otherwise as long as a ring takes. */
#define UCT_TORUS_LOCAL_SHORT_PIECE    (16 * UCS_KBYTE)
#define UCT_TORUS_LOCAL_SHORT_TRANSFER (128 * UCS_KBYTE)

/* Idle polls between looks for new rings, which the service thread also makes
 * but may wait for a core. One look costs as much as a hundred polls. */
#define UCT_TORUS_LOCAL_LETTER_POLLS 16384

/* Polls between readings of the clock while a peer may need a nudge. */
#define UCT_TORUS_LOCAL_NUDGE_POLLS 32

/* The service thread keeps polling this long after its last work: a little
 * more than it takes to wake it again. */
#define UCT_TORUS_LOCAL_LINGER (30 * TORUS_USEC)

/* Long enough for a sleeping peer to wake and answer. Skipping this many after
 * failures keeps the waste under a microsecond for each sleep. */
#define UCT_TORUS_LOCAL_SPIN      (50 * TORUS_USEC)
#define UCT_TORUS_LOCAL_MAX_SKIPS 63

/* As on two cores of an AMD EPYC: the latency with the cores near, and the
 * bandwidths with them far apart. */
static const uct_torus_perf_t uct_torus_local_perf = {.latency          = 60e-9,
                                                      .overhead         = 8e-9,
                                                      .copy_bandwidth   = 20e9,
                                                      .stream_bandwidth = 30e9};


static UCS_F_ALWAYS_INLINE uct_torus_peer_t *
uct_torus_link_peer(torus_link_t *link)
{
    return ucs_container_of(link, uct_torus_peer_t, link);
}

static UCS_F_ALWAYS_INLINE void
uct_torus_link_deliver(torus_link_t *link, torus_tag_t tag, void *payload)
{
    uct_torus_peer_t *peer = uct_torus_link_peer(link);

    uct_torus_receive(peer->iface, peer, tag, payload);
}

static torus_link_t *uct_torus_link_lookup(torus_local_t *local, uint64_t token,
                                           uint64_t name)
{
    uct_torus_iface_t *iface = ucs_container_of(local, uct_torus_iface_t,
                                                local);
    uct_torus_peer_t *peer;

    return (uct_torus_peer_get(iface, token, name, &peer) == UCS_OK)
                   ? &peer->link
                   : NULL;
}

static void uct_torus_link_ended(torus_link_t *link)
{
    uct_torus_peer_ended(uct_torus_link_peer(link), link->end, link->consumed);
}

static const torus_local_callbacks_t uct_torus_local_callbacks = {
        .lookup  = uct_torus_link_lookup,
        .deliver = uct_torus_link_deliver,
        .ended   = uct_torus_link_ended};

static UCS_F_NOINLINE void uct_torus_local_attend(uct_torus_iface_t *iface)
{
    uint64_t now = torus_clock_now();

    torus_crowd_update(&iface->seat->crowd, now);
    if ((iface->client.polls % UCT_TORUS_LOCAL_LETTER_POLLS) == 0) {
        torus_local_stay_awake(&iface->local);
    }

    if (!torus_service_wants_attention(&iface->client) &&
        !torus_local_has_doubts(&iface->local) &&
        !torus_post_has_news(&iface->local.post)) {
        return;
    }

    torus_service_attend(&iface->client);
    torus_local_tend(&iface->local, now);
    uct_torus_peers_reap(iface, now);
}

static unsigned uct_torus_local_progress(uct_iface_h tl_iface)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_iface);
    unsigned polls, count = 0;

    if (!uct_torus_progress_begin(iface, &count)) {
        return count;
    }

    polls = torus_service_polled(&iface->client);
    if (ucs_unlikely(torus_service_wants_attention(&iface->client) ||
                     torus_local_has_doubts(&iface->local) ||
                     ((polls % UCT_TORUS_LOCAL_LETTER_POLLS) == 0))) {
        uct_torus_local_attend(iface);
    }

    count += torus_local_poll(&iface->local, uct_torus_link_deliver);
    count += uct_torus_progress_chores(iface);
    return uct_torus_progress_end(iface, count);
}

static uint64_t uct_torus_local_serve(uct_torus_iface_t *iface, uint64_t now)
{
    /* Lingering takes the application's core, so first let it show that it was
     * only held up: it must have had a turn, and not polled */
    int absent   = iface->client.polls == iface->served_polls;
    uint64_t due = now;
    unsigned round, count;

    if (!iface->awaiting || ((iface->client.polls % 64) == 0)) {
        due = torus_local_tend(&iface->local, now);
    }

    /* A few rounds, since going back through the kernel costs more than one */
    for (round = 0; round < 8; ++round) {
        count = uct_torus_backlog_is_full(iface)
                        ? 0
                        : torus_local_poll(&iface->local,
                                           uct_torus_link_deliver);
        count += uct_torus_iface_pump(iface);
        if (count == 0) {
            break;
        }

        iface->served = absent ? now : 0;
    }

    iface->served_polls = iface->client.polls;

    if (now < (iface->served + UCT_TORUS_LOCAL_LINGER)) {
        return now;
    }

    /* A peer that must be nudged again, or for which there was no ring */
    if (!ucs_list_is_empty(&iface->active) ||
        torus_local_has_doubts(&iface->local) ||
        (iface->armed && !ucs_list_is_empty(&iface->waiting))) {
        due = ucs_min(due, now + TORUS_MSEC);
    }

    return due;
}

/* After a send, an answer often comes sooner than a sleeper could wake. Waits
 * for one, but ever more rarely while that fails. */
static int uct_torus_local_spin(uct_torus_iface_t *iface)
{
    uct_torus_spin_t *spin = &iface->spin;
    uint64_t deadline;

    if ((spin->sent == iface->counters.tx_messages) ||
        iface->seat->crowd.crowded) {
        return 0;
    }

    spin->sent = iface->counters.tx_messages;
    if (spin->skips > 0) {
        --spin->skips;
        return 0;
    }

    deadline = torus_clock_now() + UCT_TORUS_LOCAL_SPIN;
    while (!torus_local_has_records(&iface->local)) {
        if (torus_clock_now() > deadline) {
            spin->backoff = ucs_min((2 * spin->backoff) + 1,
                                    UCT_TORUS_LOCAL_MAX_SKIPS);
            spin->skips   = spin->backoff;
            return 0;
        }
    }

    spin->backoff = 0;
    return 1;
}

static int uct_torus_local_arm(uct_torus_iface_t *iface, int drain)
{
    bool recheck = false;
    int idle;

    if (drain) {
        if (uct_torus_local_spin(iface)) {
            return 0;
        }

        torus_post_silence_bell(&iface->local.post, TORUS_BELL_APPLICATION);
    }

    idle = torus_local_arm(&iface->local, &recheck) &&
           !torus_local_has_doubts(&iface->local);
    if (drain && (recheck || !ucs_list_is_empty(&iface->active) ||
                  !ucs_list_is_empty(&iface->waiting))) {
        torus_service_hurry(&iface->client);
    } else if (drain) {
        torus_service_expect(&iface->client);
    }

    return idle;
}

static size_t uct_torus_local_write_data(uct_torus_peer_t *peer, unsigned kind,
                                         void *data, size_t length,
                                         torus_lender_t *lender)
{
    int alone = (peer->reply_count + peer->request_count) <= 1;
    void *payload;

    length  = ucs_min(length,
                     (alone && (length <= UCT_TORUS_LOCAL_SHORT_TRANSFER))
                              ? UCT_TORUS_LOCAL_SHORT_PIECE
                              : TORUS_RING_MAX_PAYLOAD);
    payload = torus_link_reserve(&peer->link, length);
    if (payload != NULL) {
        memcpy(payload, data, length);
        uct_torus_peer_commit(peer->iface, peer, kind, length);
    }

    torus_link_urge(&peer->link);
    if (lender != NULL) {
        lender->release(lender);
    }

    return (payload != NULL) ? length : 0;
}

static int uct_torus_local_peer_nudge(uct_torus_peer_t *peer)
{
    uct_torus_iface_t *iface = peer->iface;

    if (iface->progressing &&
        ((iface->client.polls % UCT_TORUS_LOCAL_NUDGE_POLLS) != 0)) {
        return 1;
    }

    return torus_link_nudge(&peer->link, peer->request_count > 0,
                            torus_clock_now());
}

static ucs_status_t uct_torus_local_peer_init(uct_torus_peer_t *peer,
                                              uint64_t place)
{
    torus_link_init(&peer->link, &peer->iface->local, peer->token, place);
    return UCS_OK;
}

static void uct_torus_local_peer_cleanup(uct_torus_peer_t *peer)
{
    torus_link_cleanup(&peer->link);
}

static int uct_torus_local_peer_in_use(uct_torus_peer_t *peer)
{
    return torus_link_is_in_use(&peer->link);
}

static void uct_torus_local_peer_check(uct_torus_peer_t *peer)
{
    torus_link_check(&peer->link);
    uct_torus_iface_wake(peer->iface);
}

static void uct_torus_local_peer_abort(uct_torus_peer_t *peer)
{
    torus_link_abort(&peer->link);
}

static void uct_torus_local_peer_detach(uct_torus_peer_t *peer)
{
    /* It borrows nothing */
}

static void uct_torus_local_peer_describe(uct_torus_peer_t *peer,
                                          ucs_string_buffer_t *text)
{
    ucs_string_buffer_appendf(text, "from process %d to another on %s",
                              getpid(), ucs_get_host_name());
}

static void uct_torus_local_describe(uct_torus_iface_t *iface,
                                     ucs_string_buffer_t *report)
{
    char node[TORUS_SHAPE_TEXT_MAX] = "-";

    if (torus_driver_is_model(&iface->md->node.driver)) {
        torus_shape_format_node(&iface->md->node.driver.shape,
                                iface->seat->index, node);
    }

    ucs_string_buffer_appendf(report, " node=%s", node);
}

static int uct_torus_local_reaches(const uct_torus_iface_t *iface,
                                   const uct_torus_iface_addr_t *addr)
{
    /* One user may have different ids in different user namespaces */
    return (addr->uid == iface->addr.uid) ||
           (torus_post_send(addr->place, NULL, -1) == 0);
}

static int uct_torus_local_present(const uct_torus_md_t *md)
{
    return 1;
}

static ucs_status_t uct_torus_local_open(uct_torus_iface_t *iface,
                                         const uct_torus_iface_config_t *config)
{
    size_t ring_size = config->ring_size;
    uint64_t name;
    int error;

    if (ring_size == UCS_MEMUNITS_AUTO) {
        ring_size = 0;
    } else if (!ucs_is_pow2(ring_size) || (ring_size < TORUS_RING_MIN_SIZE) ||
               (ring_size > UCS_GBYTE)) {
        ucs_error("UCX_TORUS_RING_SIZE must be a power of two from %dK to 1G",
                  TORUS_RING_MIN_SIZE / 1024);
        return UCS_ERR_INVALID_PARAM;
    }

    error = (getrandom(&name, sizeof(name), 0) != sizeof(name))
                    ? errno
                    : torus_local_init(&iface->local,
                                       &uct_torus_local_callbacks,
                                       iface->addr.token, name, ring_size);
    if (error != 0) {
        ucs_error("torus: cannot open the local device: %s", strerror(error));
        return UCS_ERR_IO_ERROR;
    }

    iface->is_local           = 1;
    iface->perf               = uct_torus_local_perf;
    iface->addr.place         = name;
    iface->device_addr.domain = iface->md->node.host_id + iface->seat->index;
    iface->wake_fd       = iface->local.post.bell_fds[TORUS_BELL_APPLICATION];
    iface->client.fd     = iface->local.post.epoll_fd;
    iface->client.period = TORUS_LOCAL_PERIOD;
    iface->client.fd_is_rare = true;
    return UCS_OK;
}

static void uct_torus_local_leave(uct_torus_iface_t *iface)
{
    torus_local_leave(&iface->local);
}

static void uct_torus_local_close(uct_torus_iface_t *iface)
{
    torus_local_cleanup(&iface->local);
}

const uct_torus_device_t uct_torus_local_device = {
        .name         = "local",
        .type         = UCT_DEVICE_TYPE_SHM,
        .peer_size    = offsetof(uct_torus_peer_t, link) + sizeof(torus_link_t),
        .progress     = uct_torus_local_progress,
        .present      = uct_torus_local_present,
        .open         = uct_torus_local_open,
        .leave        = uct_torus_local_leave,
        .close        = uct_torus_local_close,
        .disown       = uct_torus_local_close,
        .reaches      = uct_torus_local_reaches,
        .serve        = uct_torus_local_serve,
        .arm          = uct_torus_local_arm,
        .describe     = uct_torus_local_describe,
        .peer_init    = uct_torus_local_peer_init,
        .peer_cleanup = uct_torus_local_peer_cleanup,
        .peer_in_use  = uct_torus_local_peer_in_use,
        .peer_check   = uct_torus_local_peer_check,
        .peer_abort   = uct_torus_local_peer_abort,
        .peer_detach  = uct_torus_local_peer_detach,
        .peer_nudge   = uct_torus_local_peer_nudge,
        .peer_describe = uct_torus_local_peer_describe,
        .write_data    = uct_torus_local_write_data};
