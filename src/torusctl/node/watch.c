/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * "torusctl up --watch". It asks each neighbour's kernel for a sign of life,
 * shares what it finds with the other watchers, and installs the routes again
 * whenever a port or a cable has changed.
 */

#include "gossip.h"
#include "wire.h"
#include "wait.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* A silent cable is dead in half a second, before TCP's third resend, and a
 * busy one is unlikely to lose five probes in a row. */
#define TORUSCTL_WATCH_TICK_MS    100
#define TORUSCTL_WATCH_DEAD_TICKS 5

/* Repeats the reports, for those lost and for new watchers. */
#define TORUSCTL_WATCH_GOSSIP_TICKS 10

/* Changes to interfaces, to their addresses and to their sysctls. */
#define TORUSCTL_WATCH_EVENTS \
    (RTMGRP_LINK | RTMGRP_IPV4_IFADDR | (1u << (RTNLGRP_IPV4_NETCONF - 1)))


enum {
    TORUSCTL_WATCH_SIGNALS,
    TORUSCTL_WATCH_LINKS,
    TORUSCTL_WATCH_ARP,
    TORUSCTL_WATCH_GOSSIP,
    TORUSCTL_WATCH_SOURCES
};


typedef struct {
    torusctl_node_t *node;
    torusctl_gossip_t gossip;
    struct mnl_socket *link_events;
    struct pollfd sources[TORUSCTL_WATCH_SOURCES];
    unsigned unanswered[TORUS_MAX_PORTS];
    int indexes[TORUS_MAX_PORTS]; /* Of the interfaces last set up */
    struct timespec record_date;
    unsigned ticks;
    bool is_stale; /* The kernel's routes may not be the right ones */
} torusctl_watch_t;


static bool torusctl_watch_is_member(torusctl_watch_t *watch)
{
    const torus_membership_t *membership = &watch->node->record.membership;
    torus_record_t record;
    struct stat status;
    int fd = torus_record_open(&record);

    if (fd < 0) {
        return false;
    }

    /* Another "up" has put the static routes back. */
    if (!fstat(fd, &status) && memcmp(&status.st_mtim, &watch->record_date,
                                      sizeof(status.st_mtim)) != 0) {
        watch->record_date = status.st_mtim;
        watch->is_stale    = true;
    }

    close(fd);
    return (record.membership.file_id == membership->file_id) &&
           (record.membership.node == membership->node);
}

static int torusctl_watch_refresh(torusctl_watch_t *watch, const uint8_t *dead)
{
    int status, lock;

    if (torusctl_node_lock(TORUSCTL_LOCK_CHANGE, &lock)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_watch_is_member(watch) &&
             torusctl_refresh(watch->node, dead);
    close(lock);
    return status;
}

static uint32_t torusctl_watch_neighbor_address(const torusctl_node_t *node,
                                                unsigned port)
{
    return torus_membership_plain_address(&node->record.membership,
                                          torusctl_node_neighbor(node, port));
}

/* An interface that is plugged in again, as Thunderbolt's are, is a new one
 * and starts down. */
static void torusctl_watch_read_links(torusctl_watch_t *watch)
{
    const torus_membership_t *membership = &watch->node->record.membership;
    torusctl_link_t *links               = watch->node->links;
    unsigned port;
    char event;

    /* What the events say does not matter, only that something changed. */
    while (recv(watch->sources[TORUSCTL_WATCH_LINKS].fd, &event, 1,
                MSG_DONTWAIT) >= 0) {
    }

    torusctl_for_each_port(port, membership) {
        if (!torusctl_link_query(membership->ports[port], &links[port]) &&
            (links[port].index != watch->indexes[port])) {
            watch->indexes[port] = links[port].index;
            torusctl_link_set_up(links[port].index, true);
        }
    }

    watch->is_stale = true;
}

static void torusctl_watch_read_answers(torusctl_watch_t *watch)
{
    const torusctl_node_t *node = watch->node;
    struct sockaddr_ll from;
    uint32_t address;
    unsigned port;

    while (torusctl_arp_receive(watch->sources[TORUSCTL_WATCH_ARP].fd, &address,
                                &from)) {
        torusctl_for_each_port(port, &node->record.membership) {
            if ((from.sll_ifindex == node->links[port].index) &&
                (address == torusctl_watch_neighbor_address(node, port))) {
                watch->unanswered[port] = 0;
            }
        }
    }
}

static void torusctl_watch_tick(torusctl_watch_t *watch)
{
    const torusctl_node_t *node = watch->node;
    unsigned port;

    torusctl_for_each_port(port, &node->record.membership) {
        watch->unanswered[port] += watch->unanswered[port] <=
                                   TORUSCTL_WATCH_DEAD_TICKS;
        torusctl_arp_ask(watch->sources[TORUSCTL_WATCH_ARP].fd,
                         &node->links[port],
                         torusctl_watch_neighbor_address(node, port));
    }

    if ((++watch->ticks % TORUSCTL_WATCH_GOSSIP_TICKS) == 0) {
        torusctl_gossip_send(&watch->gossip);
    }
}

/* Returns a bit for each dead port, and logs the changes. */
static uint8_t torusctl_watch_judge(const torusctl_watch_t *watch)
{
    const torusctl_node_t *node          = watch->node;
    const torus_membership_t *membership = &node->record.membership;
    uint8_t before                       = watch->gossip.dead[membership->node];
    uint8_t dead                         = 0;
    unsigned port;
    bool is_dead;

    torusctl_for_each_port(port, membership) {
        is_dead = !node->links[port].has_carrier ||
                  (watch->unanswered[port] > TORUSCTL_WATCH_DEAD_TICKS);
        dead |= is_dead << port;
        if ((dead ^ before) & (1u << port)) {
            printf("%s %s: the cable to %s is %s\n", torus_port_name(port),
                   membership->ports[port],
                   torusctl_node_name(node, torusctl_node_neighbor(node, port))
                           .text,
                   is_dead ? "dead" : "back");
            fflush(stdout);
        }
    }

    return dead;
}

static void torusctl_watch_loop(torusctl_watch_t *watch)
{
    torusctl_gossip_t *gossip = &watch->gossip;
    uint64_t next_tick        = 0;
    bool news;

    while (watch->sources[TORUSCTL_WATCH_SIGNALS].revents == 0) {
        if (watch->sources[TORUSCTL_WATCH_LINKS].revents != 0) {
            torusctl_watch_read_links(watch);
        }

        torusctl_watch_read_answers(watch);
        news = torusctl_gossip_receive(gossip);
        if (torusctl_gossip_report(gossip, torusctl_watch_judge(watch)) ||
            news) {
            torusctl_gossip_send(gossip);
            watch->is_stale = true;
        }

        /* At most one refresh a tick, however fast the news comes. One that
         * fails is tried again. */
        if (torusctl_now_ms() >= next_tick) {
            if (!torusctl_watch_is_member(watch)) {
                puts("This node has left the torus.");
                return;
            }

            watch->is_stale = watch->is_stale &&
                              torusctl_watch_refresh(watch, gossip->dead);
            torusctl_watch_tick(watch);
            next_tick = torusctl_now_ms() + TORUSCTL_WATCH_TICK_MS;
        }

        poll(watch->sources, TORUSCTL_WATCH_SOURCES,
             torusctl_ms_until(next_tick));
    }
}

/* The process ends with the watch, and that closes these. */
static int torusctl_watch_open(torusctl_watch_t *watch)
{
    struct pollfd *sources = watch->sources;
    sigset_t signals;
    unsigned i;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sources[TORUSCTL_WATCH_SIGNALS].fd = signalfd(-1, &signals, SFD_CLOEXEC);
    watch->link_events = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if ((sources[TORUSCTL_WATCH_SIGNALS].fd < 0) ||
        (watch->link_events == NULL) ||
        mnl_socket_bind(watch->link_events, TORUSCTL_WATCH_EVENTS,
                        MNL_SOCKET_AUTOPID)) {
        return torusctl_error("cannot listen for events: %m");
    }

    sources[TORUSCTL_WATCH_LINKS].fd  = mnl_socket_get_fd(watch->link_events);
    sources[TORUSCTL_WATCH_GOSSIP].fd = watch->gossip.fd;
    sources[TORUSCTL_WATCH_ARP].fd    = torusctl_wire_open(ETH_P_ARP);
    for (i = 0; i < TORUSCTL_WATCH_SOURCES; ++i) {
        sources[i].events = POLLIN;
    }

    for (i = 0; i < TORUS_MAX_PORTS; ++i) {
        watch->indexes[i] = watch->node->links[i].index;
    }

    return sources[TORUSCTL_WATCH_ARP].fd < 0;
}

int torusctl_watch(torusctl_node_t *node)
{
    torusctl_watch_t watch = {.node = node, .is_stale = true};
    int status;

    if (torusctl_gossip_init(&watch.gossip, node)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_watch_open(&watch);
    if (status == TORUSCTL_EXIT_OK) {
        torusctl_watch_loop(&watch);

        /* Nobody will say when these cables are mended: withdraw the report,
         * and go back to the static routes. */
        torusctl_gossip_report(&watch.gossip, 0);
        torusctl_gossip_send(&watch.gossip);
        status = torusctl_watch_refresh(&watch, NULL);
    }

    torusctl_gossip_cleanup(&watch.gossip);
    return status;
}
