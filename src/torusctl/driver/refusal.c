/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Packets to slots that have no NIC, which is how a dead peer is found. */

#include "trials.h"


static bool torusctl_refusal_comes(torusctl_tester_t *tester,
                                   torus_nic_addr_t dest, const char *what)
{
    torusctl_volley_t volley = torusctl_tester_volley(tester,
                                                      TORUS_NIC_MIN_PACKET, 1);
    uint64_t give_up         = torus_clock_now() + tester->timeout;
    uint32_t first           = tester->sent;

    /* Repeated, since a node may limit the rate of its refusals */
    volley.dest = dest;
    while ((tester->refused <= first) && torusctl_tester_is_well(tester)) {
        if (torus_clock_now() > give_up) {
            return torusctl_tester_fail(tester,
                                        "a packet to %s was not refused, "
                                        "despite TORUS_NIC_REFUSALS",
                                        what);
        }

        torusctl_tester_try_trip(tester, &volley, TORUSCTL_TESTER_RETRY);
    }

    if (!torusctl_tester_is_well(tester)) {
        return false;
    }

    torusctl_finding(&tester->findings, TORUSCTL_LEVEL_OK, "refusal: by %s",
                     what);
    return true;
}

bool torusctl_trial_vacant_slot(torusctl_tester_t *tester)
{
    torus_nic_addr_t vacant = {tester->mirror.addr.node, TORUS_NIC_VACANT_SLOT};

    if (torusctl_tester_has(tester, TORUS_NIC_REFUSALS)) {
        return torusctl_refusal_comes(tester, vacant, "the vacant slot");
    }

    torusctl_finding(&tester->findings, TORUSCTL_LEVEL_NOTE,
                     "no refusals: dead and stopped peers both fail after "
                     "UCX_TORUS_TIMEOUT");
    return true;
}

bool torusctl_trial_killed_peer(torusctl_tester_t *tester)
{
    if (!torusctl_tester_has(tester, TORUS_NIC_REFUSALS) ||
        (tester->mirror.pid == 0)) {
        return true;
    }

    torusctl_mirror_stop(&tester->mirror);
    return torusctl_refusal_comes(tester, tester->mirror.addr,
                                  "a killed process's slot");
}
