/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "listen.h"

#include "node/wire.h"
#include "wait.h"
#include "output.h"

#include <topology/record.h>

#include <arpa/inet.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* IEEE's EtherType for local experiments. */
#define TORUSCTL_LISTEN_ETHERTYPE ETH_P_802_EX1

/* Several fit in the time that discover leaves all hosts to listen. */
#define TORUSCTL_LISTEN_PERIOD_MS 40

/* In case the connection to discover dies without ending stdin. */
#define TORUSCTL_LISTEN_LIMIT_MS 180000

#define TORUSCTL_LISTEN_MAX_PORTS 64


typedef struct {
    uint32_t run;
    uint32_t host; /* Both in network order */
    char port[IF_NAMESIZE];
} torusctl_beacon_t;


typedef struct {
    char name[IF_NAMESIZE];
    torusctl_link_t link; /* As it was found */
    json_t *heard;
} torusctl_listen_port_t;


typedef struct {
    const torusctl_listen_params_t *params;
    int fd;
    unsigned count;
    torusctl_listen_port_t ports[TORUSCTL_LISTEN_MAX_PORTS];
} torusctl_listener_t;


/* "Nearest bridge": switches do not pass it on, so only a cable carries it. */
static const uint8_t torusctl_listen_group[ETH_ALEN] = {0x01, 0x80, 0xc2,
                                                        0x00, 0x00, 0x0e};

static volatile sig_atomic_t torusctl_listen_stopped;


static void torusctl_listen_stop(int signal_number)
{
    torusctl_listen_stopped = 1;
}

static bool torusctl_listen_matches(const char *patterns, const char *name)
{
    size_t length;

    for (;; patterns += length + 1) {
        length = strcspn(patterns, ",");
        if (!fnmatch(torusctl_text("%.*s", (int)length, patterns).text, name,
                     0)) {
            return true;
        } else if (patterns[length] == '\0') {
            return false;
        }
    }
}

static void torusctl_listen_add(torusctl_listener_t *listener, const char *name)
{
    torusctl_listen_port_t *port = &listener->ports[listener->count];
    struct packet_mreq group     = {.mr_type = PACKET_MR_MULTICAST,
                                    .mr_alen = ETH_ALEN};

    if (!torusctl_listen_matches(listener->params->patterns, name) ||
        torusctl_link_query(name, &port->link) || !port->link.is_ethernet ||
        port->link.is_enslaved || port->link.is_virtual) {
        return;
    }

    group.mr_ifindex = port->link.index;
    memcpy(group.mr_address, torusctl_listen_group, ETH_ALEN);
    setsockopt(listener->fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &group,
               sizeof(group));
    if (port->link.is_up || !torusctl_link_set_up(port->link.index, true)) {
        snprintf(port->name, sizeof(port->name), "%s", name);
        port->heard = json_array();
        ++listener->count;
    }
}

static void torusctl_listen_find_ports(torusctl_listener_t *listener)
{
    struct if_nameindex *all = if_nameindex(), *each;

    for (each = all; (each != NULL) && (each->if_name != NULL) &&
                     (listener->count < TORUSCTL_LISTEN_MAX_PORTS);
         ++each) {
        torusctl_listen_add(listener, each->if_name);
    }

    if (all != NULL) {
        if_freenameindex(all);
    }
}

/* Returns whether every port that we set up has found its carrier. */
static bool torusctl_listen_announce(const torusctl_listener_t *listener)
{
    torusctl_beacon_t beacon = {.run  = htonl(listener->params->run),
                                .host = htonl(listener->params->host)};
    const torusctl_listen_port_t *port;
    bool settled = true;
    torusctl_link_t link;

    for (port = listener->ports; port < (listener->ports + listener->count);
         ++port) {
        torusctl_link_query(port->name, &link);
        settled &= port->link.is_up || link.has_carrier;
        memcpy(beacon.port, port->name, sizeof(beacon.port));
        torusctl_wire_send(listener->fd, &port->link, torusctl_listen_group,
                           TORUSCTL_LISTEN_ETHERTYPE, &beacon, sizeof(beacon));
    }

    return settled;
}

static void torusctl_listen_note(torusctl_listen_port_t *port,
                                 const torusctl_beacon_t *beacon)
{
    json_t *sender = json_pack(
            "{sI ss}", "host", (json_int_t)ntohl(beacon->host), "port",
            torusctl_printable(beacon->port, IF_NAMESIZE - 1).text);

    /* Two senders are enough to tell a switch. */
    if ((json_array_size(port->heard) < 2) &&
        !json_equal(sender, json_array_get(port->heard, 0))) {
        json_array_append(port->heard, sender);
    }

    json_decref(sender);
}

static void torusctl_listen_receive(torusctl_listener_t *listener)
{
    torusctl_beacon_t beacon;
    struct sockaddr_ll from;
    ssize_t length;
    unsigned i;

    while ((length = torusctl_wire_receive(listener->fd, &beacon,
                                           sizeof(beacon), &from)) >= 0) {
        for (i = 0; i < listener->count; ++i) {
            if ((length == sizeof(beacon)) &&
                (ntohl(beacon.run) == listener->params->run) &&
                (from.sll_ifindex == listener->ports[i].link.index)) {
                torusctl_listen_note(&listener->ports[i], &beacon);
            }
        }
    }
}

static void torusctl_listen_run(torusctl_listener_t *listener)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    uint64_t start      = torusctl_now_ms();
    uint64_t elapsed    = 0;
    bool ready          = false;

    do {
        if ((torusctl_listen_announce(listener) ||
             (elapsed >= (1000 * listener->params->wait))) &&
            !ready) {
            ready = true;
            puts("{}");
            fflush(stdout);
        }

        poll(&input, 1, TORUSCTL_LISTEN_PERIOD_MS);
        torusctl_listen_receive(listener);
        elapsed = torusctl_now_ms() - start;
    } while (!input.revents && !torusctl_listen_stopped &&
             (elapsed < TORUSCTL_LISTEN_LIMIT_MS));
}

/* Equal for two names of one host: its kernel and its network namespace. */
static torusctl_text_t torusctl_listen_identity(void)
{
    torus_namespace_t owner = {0};
    char path[TORUS_RECORD_PATH_MAX];

    torus_record_locate(&owner, path);
    return torusctl_text(
            "%.36s/%" PRIu64,
            torusctl_first_line("/proc/sys/kernel/random/boot_id").text,
            owner.inode);
}

static void torusctl_listen_finish(torusctl_listener_t *listener)
{
    char host[HOST_NAME_MAX + 1] = "";
    json_t *ports                = json_array();
    torusctl_listen_port_t *port;
    json_t *report;

    for (port = listener->ports; port < (listener->ports + listener->count);
         ++port) {
        if (!port->link.is_up) {
            torusctl_link_set_up(port->link.index, false);
        }

        json_array_append_new(
                ports,
                json_pack("{ss so}", "name",
                          torusctl_printable(port->name, IF_NAMESIZE).text,
                          "heard", port->heard));
    }

    gethostname(host, sizeof(host) - 1);
    report = json_pack("{ss ss so}", "name",
                       torusctl_printable(host, sizeof(host)).text, "identity",
                       torusctl_listen_identity().text, "ports", ports);
    torusctl_json_print(report);
    json_decref(report);
}

int torusctl_listen(const torusctl_listen_params_t *params)
{
    torusctl_listener_t listener = {.params = params};

    if (geteuid() != 0) {
        return torusctl_error("this needs root; try --sudo, or root@HOST");
    }

    listener.fd = torusctl_wire_open(TORUSCTL_LISTEN_ETHERTYPE);
    if (listener.fd < 0) {
        return TORUSCTL_EXIT_FAILED;
    }

    /* However it ends, the ports are put back. */
    signal(SIGHUP, torusctl_listen_stop);
    signal(SIGINT, torusctl_listen_stop);
    signal(SIGPIPE, torusctl_listen_stop);
    signal(SIGTERM, torusctl_listen_stop);

    torusctl_listen_find_ports(&listener);
    torusctl_listen_run(&listener);
    torusctl_listen_finish(&listener);
    close(listener.fd);
    return TORUSCTL_EXIT_OK;
}
