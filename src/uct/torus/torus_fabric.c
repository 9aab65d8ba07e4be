/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The fabric device: records through the protocol of src/protocol. */

#include "torus_burst.h"
#include "torus_progress.h"
#include "torus_stream.h"

#include <nic/adapter.h>

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

/* Two of these without a poll, and the service thread answers for us, well
 * before a sender gives a path up. */
#define UCT_TORUS_FABRIC_PERIOD (2 * TORUS_MSEC)

/* Copied records take two copies more than a streamed transfer. Told that they
 * cost nothing, UCP would send messages of any length eagerly. */
#define UCT_TORUS_FABRIC_COPY_SHARE 0.9

/* Packets may open connections up to so many, and so many more for each node.
 * That is beyond any job, and keeps a broken peer from taking all memory. */
#define UCT_TORUS_FABRIC_GUESTS          65536
#define UCT_TORUS_FABRIC_GUESTS_PER_NODE 256


static torus_nic_addr_t uct_torus_nic_addr(uint64_t place)
{
    return (torus_nic_addr_t){.node = place >> 16, .slot = place};
}

static uint64_t uct_torus_nic_place(torus_nic_addr_t addr)
{
    return ((uint64_t)addr.node << 16) | addr.slot;
}

static int uct_torus_fabric_is_full(const uct_torus_iface_t *iface)
{
    size_t nodes = torus_shape_nodes(&iface->md->node.driver.shape);

    return kh_size(&iface->peers) >=
           (UCT_TORUS_FABRIC_GUESTS +
            (nodes * UCT_TORUS_FABRIC_GUESTS_PER_NODE));
}

static torus_conn_t *uct_torus_conn_lookup(torus_proto_t *proto, uint64_t token,
                                           const torus_nic_addr_t *addr)
{
    uct_torus_iface_t *iface        = ucs_container_of(proto, uct_torus_iface_t,
                                                       proto);
    uct_torus_peer_t *peer          = uct_torus_peer_find(iface, token);
    static torus_conn_t turned_away = {.end = TORUS_END_REJECTED};

    if (ucs_unlikely(peer == NULL) && (addr != NULL)) {
        if (uct_torus_fabric_is_full(iface)) {
            return &turned_away;
        }

        uct_torus_peer_get(iface, token, uct_torus_nic_place(*addr), &peer);
    }

    return (peer != NULL) ? &peer->conn : NULL;
}

static void uct_torus_conn_ended(torus_conn_t *conn)
{
    uct_torus_peer_ended(uct_torus_conn_peer(conn), conn->end,
                         torus_conn_consumed(conn));
}

static const torus_proto_callbacks_t uct_torus_proto_callbacks = {
        .lookup  = uct_torus_conn_lookup,
        .deliver = uct_torus_stream_deliver,
        .ended   = uct_torus_conn_ended};

static void uct_torus_fabric_show(uct_torus_iface_t *iface, uint64_t now)
{
    uct_torus_gauge_update(&iface->gauge, &iface->proto,
                           iface->counters.tx_bytes, iface->counters.rx_bytes,
                           now);
}

static unsigned uct_torus_fabric_receive(uct_torus_iface_t *iface, uint64_t now)
{
    torus_proto_t *proto = &iface->proto;

    uct_torus_burst_end(iface, now);

    /* What was held back should not also wait for a poll */
    if (torus_proto_has_output(proto)) {
        torus_proto_transmit(proto, now);
    }

    torus_proto_pause(proto, uct_torus_backlog_is_full(iface));
    return torus_proto_receive(proto, now);
}

static unsigned uct_torus_fabric_poll(uct_torus_iface_t *iface)
{
    uint64_t now      = torus_clock_now();
    uint64_t messages = iface->counters.rx_messages;
    unsigned events;

    if (torus_service_wants_attention(&iface->client)) {
        torus_service_attend(&iface->client);
        torus_crowd_update(&iface->seat->crowd, now);
        uct_torus_peers_reap(iface, now);
        uct_torus_fabric_show(iface, now);
    }

    events = uct_torus_fabric_receive(iface, now);
    uct_torus_pace_polled(&iface->pace, events > 0, now);
    return ucs_max(events, iface->counters.rx_messages - messages);
}

static unsigned uct_torus_fabric_progress(uct_iface_h tl_iface)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_iface);
    unsigned count           = 0;

    if (!uct_torus_progress_begin(iface, &count)) {
        return count;
    }

    torus_service_polled(&iface->client);
    if (!uct_torus_pace_skips(&iface->pace) ||
        torus_service_wants_attention(&iface->client)) {
        count += uct_torus_fabric_poll(iface);
    }

    count += uct_torus_progress_chores(iface);
    torus_proto_transmit(&iface->proto, torus_proto_has_output(&iface->proto)
                                                ? torus_clock_now()
                                                : 0);
    return uct_torus_progress_end(iface, count);
}

/* When to progress next, with the NIC's descriptor set to tell of packets. */
static uint64_t uct_torus_fabric_deadline(uct_torus_iface_t *iface,
                                          uint64_t now)
{
    torus_nic_t *nic = iface->proto.nic;
    uint64_t due     = nic->ops->arm(nic, now);

    return ucs_min(due, torus_proto_deadline(&iface->proto));
}

static uint64_t uct_torus_fabric_serve(uct_torus_iface_t *iface, uint64_t now)
{
    unsigned count;

    uct_torus_fabric_receive(iface, now);
    count = uct_torus_iface_pump(iface);
    torus_proto_transmit(&iface->proto, torus_clock_now());
    uct_torus_fabric_show(iface, now);
    return ((count > 0) || iface->awaiting)
                   ? now
                   : uct_torus_fabric_deadline(iface, now);
}

static int uct_torus_fabric_arm(uct_torus_iface_t *iface, int drain)
{
    uint64_t now, due;

    /* The service thread has just armed the NIC, and keeps the time itself */
    if (!drain) {
        return 1;
    }

    now = torus_clock_now();
    torus_proto_transmit(&iface->proto, now);
    due               = uct_torus_fabric_deadline(iface, now);
    iface->pace.skips = 0;
    if (due < (now + UCT_TORUS_FABRIC_PERIOD)) {
        torus_service_hurry(&iface->client);
    } else if (due != TORUS_NEVER) {
        torus_service_expect(&iface->client);
    }

    return due > now;
}

static ucs_status_t uct_torus_fabric_peer_init(uct_torus_peer_t *peer,
                                               uint64_t place)
{
    return torus_conn_init(&peer->conn, &peer->iface->proto, peer->token,
                           uct_torus_nic_addr(place))
                   ? UCS_OK
                   : UCS_ERR_UNREACHABLE;
}

static void uct_torus_fabric_peer_cleanup(uct_torus_peer_t *peer)
{
    torus_conn_cleanup(&peer->conn);
    ucs_free(peer->partial.buffer);
}

static int uct_torus_fabric_peer_in_use(uct_torus_peer_t *peer)
{
    return torus_conn_is_in_use(&peer->conn);
}

static void uct_torus_fabric_peer_check(uct_torus_peer_t *peer)
{
    torus_conn_check(&peer->conn, torus_clock_now());
    uct_torus_pace_sent(&peer->iface->pace);
    torus_service_expect(&peer->iface->client);
}

static void uct_torus_fabric_peer_abort(uct_torus_peer_t *peer)
{
    torus_conn_abort(&peer->conn);
}

static void uct_torus_fabric_peer_detach(uct_torus_peer_t *peer)
{
    torus_conn_detach(&peer->conn);
    if (torus_conn_is_aborting(&peer->conn)) {
        peer->gate |= UCT_TORUS_PEER_ENDED;
    }
}

static int uct_torus_fabric_peer_nudge(uct_torus_peer_t *peer)
{
    /* Its service thread watches its NIC */
    return 0;
}

static void uct_torus_fabric_peer_describe(uct_torus_peer_t *peer,
                                           ucs_string_buffer_t *text)
{
    char here[UCT_TORUS_NODE_NAME_MAX], there[UCT_TORUS_NODE_NAME_MAX];
    torus_nic_t *nic = peer->iface->proto.nic;

    nic->ops->node_name(nic, nic->attr.addr.node, here, sizeof(here));
    nic->ops->node_name(nic, peer->conn.addr.node, there, sizeof(there));
    ucs_string_buffer_appendf(text, "from node %s to node %s", here, there);
}

static void uct_torus_fabric_describe(uct_torus_iface_t *iface,
                                      ucs_string_buffer_t *report)
{
    const torus_proto_counters_t *counters = &iface->proto.counters;
    char node[TORUS_SHAPE_TEXT_MAX];

    ucs_string_buffer_appendf(
            report,
            " node=%s tx_packets=%" PRIu64 " rx_packets=%" PRIu64
            " resent_bytes=%" PRIu64 " dropped_packets=%" PRIu64
            " path_failures=%" PRIu64,
            torus_shape_format_node(&iface->md->node.driver.shape,
                                    iface->device_addr.node, node),
            counters->tx_packets, counters->rx_packets, counters->resent_bytes,
            counters->dropped_packets, counters->path_failures);
}

static int uct_torus_fabric_reaches(const uct_torus_iface_t *iface,
                                    const uct_torus_iface_addr_t *addr)
{
    return 1;
}

static int uct_torus_fabric_present(const uct_torus_md_t *md)
{
    return md->node.driver.ops != NULL;
}

static ucs_status_t
uct_torus_fabric_open(uct_torus_iface_t *iface,
                      const uct_torus_iface_config_t *config)
{
    uint64_t fabric_id = iface->md->node.driver.fabric.id;
    ucs_status_t status;
    torus_nic_t *nic;

    status = uct_torus_node_open_nic(&iface->md->node, iface->seat, &nic);
    if (status != UCS_OK) {
        return status;
    }

    uct_torus_gauge_open(&iface->gauge, fabric_id);
    torus_proto_init(&iface->proto, nic, &uct_torus_proto_callbacks,
                     iface->addr.token, uct_torus_config_time(config->timeout));
    iface->linger = uct_torus_config_time(config->linger);
    iface->perf   = (uct_torus_perf_t){
              .latency        = nic->attr.latency,
              .overhead       = nic->attr.overhead,
              .copy_bandwidth = UCT_TORUS_FABRIC_COPY_SHARE * nic->attr.bandwidth,
              .stream_bandwidth = nic->attr.bandwidth};
    iface->addr.place  = uct_torus_nic_place(nic->attr.addr);
    iface->device_addr = (uct_torus_device_addr_t){
            fabric_id + torus_proto_dialect(&iface->proto),
            nic->attr.addr.node};
    iface->wake_fd          = nic->attr.fd;
    iface->client.fd        = nic->attr.fd;
    iface->client.period    = UCT_TORUS_FABRIC_PERIOD;
    iface->client.has_timer = nic->ops->arm(nic, torus_clock_now()) !=
                              TORUS_NIC_NEVER;
    return UCS_OK;
}

/* Waits for as long as peers keep taking our bytes, and the linger time more.
 */
static void uct_torus_fabric_leave(uct_torus_iface_t *iface)
{
    torus_proto_t *proto = &iface->proto;
    struct pollfd news   = {.fd = proto->nic->attr.fd, .events = POLLIN};
    uint64_t now         = torus_clock_now();
    uint64_t consumed = 0, give_up = now + iface->linger;
    struct timespec timeout;
    uint64_t total, due;

    torus_proto_leave(proto, now);
    for (; !torus_proto_has_left(proto) && (now < give_up);
         now = torus_clock_now()) {
        due     = uct_torus_fabric_deadline(iface, now);
        timeout = torus_clock_until(ucs_min(due, give_up), now);
        ppoll(&news, 1, &timeout, NULL);

        now = torus_clock_now();
        torus_proto_receive(proto, now);
        torus_proto_transmit(proto, now);

        total = torus_proto_consumed(proto);
        if (total != consumed) {
            consumed = total;
            give_up  = now + iface->linger;
        }
    }
}

static void uct_torus_fabric_close(uct_torus_iface_t *iface)
{
    uct_torus_gauge_close(&iface->gauge);
    torus_proto_cleanup(&iface->proto);
    if (!iface->inherited) {
        iface->proto.nic->ops->close(iface->proto.nic);
    }
}

static void uct_torus_fabric_disown(uct_torus_iface_t *iface)
{
    uct_torus_gauge_close(&iface->gauge);
    torus_adapter_disown(iface->proto.nic);
}

const uct_torus_device_t uct_torus_fabric_device = {
        .name          = "fabric",
        .type          = UCT_DEVICE_TYPE_NET,
        .peer_size     = sizeof(uct_torus_peer_t),
        .progress      = uct_torus_fabric_progress,
        .present       = uct_torus_fabric_present,
        .open          = uct_torus_fabric_open,
        .leave         = uct_torus_fabric_leave,
        .close         = uct_torus_fabric_close,
        .disown        = uct_torus_fabric_disown,
        .reaches       = uct_torus_fabric_reaches,
        .serve         = uct_torus_fabric_serve,
        .arm           = uct_torus_fabric_arm,
        .describe      = uct_torus_fabric_describe,
        .peer_init     = uct_torus_fabric_peer_init,
        .peer_cleanup  = uct_torus_fabric_peer_cleanup,
        .peer_in_use   = uct_torus_fabric_peer_in_use,
        .peer_check    = uct_torus_fabric_peer_check,
        .peer_abort    = uct_torus_fabric_peer_abort,
        .peer_detach   = uct_torus_fabric_peer_detach,
        .peer_nudge    = uct_torus_fabric_peer_nudge,
        .peer_describe = uct_torus_fabric_peer_describe,
        .write_data    = uct_torus_stream_write_data};
