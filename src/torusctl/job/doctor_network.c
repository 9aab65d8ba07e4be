/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Firewalls are found by trying them, as an unprivileged job would: with UDP to
 * the slot that nobody has, which a node that lets it in refuses.
 */

#include "doctor.h"

#include "wait.h"
#include "observe/trip.h"

#include <nic/loader.h>
#include <nic/udp/socket.h>

#include <stdlib.h>
#include <string.h>

/* Below this a burst from a few senders overflows a socket. */
#define TORUSCTL_DOCTOR_MIN_BUFFER (2 << 20)

/* Together they outlast the kernel's limit of one refusal a second. */
#define TORUSCTL_DOCTOR_TRIES   6
#define TORUSCTL_DOCTOR_WAIT_MS 220


static void torusctl_doctor_buffers(torusctl_findings_t *findings)
{
    static const char *const names[] = {"rmem_max", "wmem_max"};
    unsigned faults                  = findings->faults;
    torusctl_text_t limit;
    size_t i;

    findings->topic = "buffers";
    for (i = 0; i < TORUSCTL_ARRAY_SIZE(names); ++i) {
        limit = torusctl_first_line(
                torusctl_text("/proc/sys/net/core/%s", names[i]).text);
        if (limit.text[0] == '\0') {
            torusctl_finding(
                    findings, TORUSCTL_LEVEL_NOTE,
                    "the socket buffer limits show only outside this container");
            return;
        } else if (strtol(limit.text, NULL, 10) < TORUSCTL_DOCTOR_MIN_BUFFER) {
            torusctl_doctor_fault(
                    findings,
                    torusctl_text(
                            "net.core.%s is %s: jobs run, but bursts overflow their sockets",
                            names[i], limit.text)
                            .text,
                    torusctl_text(
                            "sudo sysctl -w net.core.%s=%d, on every node",
                            names[i], TORUS_SOCKET_BUFFER)
                            .text);
        }
    }

    if (findings->faults == faults) {
        torusctl_finding(findings, TORUSCTL_LEVEL_OK,
                         "socket buffers are large enough");
    }
}

static bool torusctl_doctor_passes(const torusctl_view_t *view,
                                   torusctl_trip_t trip)
{
    const torus_membership_t *member = &view->node.record.membership;
    struct sockaddr_in from          = {.sin_family = AF_INET};
    struct sockaddr_in to            = {.sin_family = AF_INET,
                                        .sin_port   = htons(TORUS_NIC_VACANT_SLOT)};
    bool refused                     = false;
    unsigned tries;
    char byte = 0;
    int fd;

    from.sin_addr.s_addr = htonl(
            torus_membership_address(member, trip.from, trip.back));
    to.sin_addr.s_addr = htonl(
            torus_membership_address(member, trip.to, trip.out));
    fd = torus_socket_open(&from, SO_RCVBUF);
    if (fd < 0) {
        return false;
    }

    for (tries = 0; !refused && (tries < TORUSCTL_DOCTOR_TRIES) &&
                    !connect(fd, (struct sockaddr *)&to, sizeof(to));
         ++tries) {
        send(fd, &byte, sizeof(byte), 0);
        torusctl_await(fd, torusctl_now_ms() + TORUSCTL_DOCTOR_WAIT_MS);
        refused = (recv(fd, &byte, sizeof(byte), 0) < 0) &&
                  (errno == ECONNREFUSED);
    }

    close(fd);
    return refused;
}

static void torusctl_doctor_blame(torusctl_findings_t *findings,
                                  const torusctl_view_t *view, unsigned node,
                                  const char *cause, const char *chain)
{
    torusctl_text_t network = torusctl_network_text(
            &view->node.record.membership);

    torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "%s %s",
                     torusctl_view_name(view, node).text, cause);
    torusctl_finding_detail(
            findings,
            "fix: on every node, sudo iptables -I %s -s %s -d %s -j ACCEPT",
            chain, network.text, network.text);
}

static void torusctl_doctor_port(torusctl_findings_t *findings,
                                 const torusctl_view_t *view, unsigned port)
{
    torusctl_trip_t trip = torusctl_trip_across(&view->shape, view->self, port);
    bool can_ping        = torusctl_trips_are_allowed(view);
    unsigned next        = trip.to;

    torusctl_progress("Trying port %s", torus_port_name(port));
    if (!view->node.links[port].has_carrier) {
        torusctl_doctor_fault(
                findings,
                torusctl_text("port %s has no carrier", torus_port_name(port))
                        .text,
                "see what 'sudo torusctl check' says of the cable");
    } else if (!torusctl_doctor_passes(view, trip)) {
        torusctl_doctor_blame(
                findings, view, next,
                (can_ping && torusctl_trip_works(view, trip))
                        ? "answers ping, but a firewall drops UDP"
                        : "does not answer: a firewall, unless 'sudo torusctl check' finds another cause",
                "INPUT");
    } else if (torusctl_trip_through(&view->shape, view->self, port, &trip) &&
               !(can_ping && torusctl_trip_works(view, trip)) &&
               !torusctl_doctor_passes(view, trip)) {
        torusctl_doctor_blame(
                findings, view, next,
                "passes nothing on: a firewall, unless 'sudo torusctl check' finds another cause",
                "FORWARD");
    }
}

static void torusctl_doctor_firewalls(torusctl_findings_t *findings,
                                      const torusctl_view_t *view)
{
    unsigned faults = findings->faults;
    int end         = -1;

    findings->topic = "firewall";
    while (torusctl_view_next_end(view, &end)) {
        torusctl_doctor_port(findings, view, end % TORUS_MAX_PORTS);
    }

    if (findings->faults == faults) {
        torusctl_finding(findings, TORUSCTL_LEVEL_OK,
                         "no firewall on a neighbour is in the way");
    }
}

/* Returns false unless the job has asked for a driver that is not built in. */
static bool torusctl_doctor_driver(torusctl_findings_t *findings)
{
    char error[TORUS_DRIVER_ERROR_MAX], dims[TORUS_SHAPE_TEXT_MAX];
    const char *setting = getenv("UCX_TORUS_NIC") ?: "";
    torus_driver_t driver;

    if (torus_driver_is_built_in(setting)) {
        return false;
    }

    findings->topic = "driver";
    if (torus_driver_attach(&driver, setting, error) != 0) {
        torusctl_doctor_fault(findings, error,
                              "correct or unset UCX_TORUS_NIC");
        return true;
    }

    torusctl_finding(findings, TORUSCTL_LEVEL_OK,
                     "the driver joins a %s torus; 'torusctl driver' tests it",
                     torus_shape_format(&driver.shape, dims));
    torus_driver_detach(&driver);
    return true;
}

void torusctl_doctor_network(torusctl_findings_t *findings,
                             const char *emulator)
{
    bool emulated = torusctl_view_is_emulated(emulator);
    char dims[TORUS_SHAPE_TEXT_MAX];
    torus_membership_t membership;
    torusctl_view_t view;

    if ((emulator == NULL) && torusctl_doctor_driver(findings)) {
        return;
    }

    findings->topic = "torus";
    if ((!emulated && (torus_membership_read(&membership) == -ENOENT)) ||
        torusctl_view_open(&view, emulator)) {
        torusctl_doctor_fault(
                findings,
                emulated
                        ? "the emulated torus is not running"
                        : "no torus is up on this node, so torus reaches no other",
                emulated
                        ? "start the job with 'torusctl run --emulate', or unset UCX_TORUS_EMULATOR"
                        : "sudo torusctl up FILE; a container needs the host's network and " TORUS_RECORD_DIR);
        return;
    }

    torusctl_finding(findings, TORUSCTL_LEVEL_OK, "the %s%s torus is up",
                     emulated ? "emulated " : "",
                     torus_shape_format(&view.shape, dims));
    if (!emulated) {
        torusctl_doctor_buffers(findings);
        torusctl_doctor_firewalls(findings, &view);
    }

    torusctl_view_close(&view);
}
