/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_BURST_H_
#define UCT_TORUS_BURST_H_

/*
 * When a record leaves for the fabric. A packet costs microseconds, so records
 * share one if that delays nobody: the first to a peer leaves at once, and the
 * rest wait for the next progress. So does one that more usually follows, and
 * the first of a long burst if the last few were long. An application that is
 * seen to compute after a short burst gets the next ones sent at once, for as
 * long as that costs less than the delay did.
 */

#include "torus_peer.h"

/* After writing a record to the peer's outbox. */
void uct_torus_burst_add(uct_torus_peer_t *peer, torus_tag_t tag);

/* Before sending what was held: learns from how long it had to wait. */
void uct_torus_burst_end(uct_torus_iface_t *iface, uint64_t now);

#endif
