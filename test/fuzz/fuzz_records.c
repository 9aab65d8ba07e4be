/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Any records, in packets that are right, cut at any places. */

#include "peer.h"

/* Beyond the longest whole record, and the end of a region. */
#define FUZZ_RECORD_BITS 17

/* Leaves room in a packet for the acknowledgements. */
#define FUZZ_PIECE_MAX 60000


static struct __attribute__((packed)) {
    torus_tag_t tag;
    union __attribute__((packed)) {
        uct_torus_atomic_t atomic;
        char bytes[1 << FUZZ_RECORD_BITS];
    };
} fuzz_record;


static size_t fuzz_usual_length(fuzz_input_t *input, unsigned kind)
{
    switch (kind) {
    case UCT_TORUS_RECORD_ATOMIC:
    case UCT_TORUS_RECORD_FETCH:
        return sizeof(uct_torus_atomic_t);
    case UCT_TORUS_RECORD_GET:
        return sizeof(uct_torus_access_t);
    case UCT_TORUS_RECORD_STATUS:
    case UCT_TORUS_RECORD_FAULT:
        return sizeof(uint32_t);
    default:
        return fuzz_size(input, FUZZ_RECORD_BITS);
    }
}

/* Starts from an access at either end of a real registration. */
static size_t fuzz_make_record(fuzz_input_t *input, const fuzz_rank_t *rank)
{
    uct_torus_atomic_t *atomic = &fuzz_record.atomic;
    unsigned kind = (uint8_t)(UCT_TORUS_RECORD_PUT + fuzz_byte(input));
    size_t length = (fuzz_usual_length(input, kind) + fuzz_slip(input)) %
                    sizeof(fuzz_record.bytes);
    uint8_t choice = fuzz_byte(input);
    const uct_torus_packed_rkey_t *key =
            &rank->keys[choice % FUZZ_REGION_ALLOCATED];

    atomic->access.key     = key->key + fuzz_slip(input);
    atomic->access.address = key->extent.address + fuzz_slip(input) +
                             ((choice & 64) ? key->extent.length : 0);
    atomic->access.length = fuzz_slip(input);
    atomic->value         = 1;
    atomic->compare       = 0;
    atomic->opcode        = fuzz_slip(input);
    atomic->size          = sizeof(uint64_t) + fuzz_slip(input);
    if (kind >= UCT_TORUS_RECORD_STATUS) {
        atomic->access.key = fuzz_slip(input);
    }

    fuzz_record.tag = torus_tag(kind, length);
    fuzz_spoil(input, &fuzz_record.tag, sizeof(fuzz_record.tag));
    return sizeof(fuzz_record.tag) + length;
}

static void fuzz_send_record(fuzz_input_t *input, size_t length)
{
    static fuzz_packet_t packet;
    size_t piece, size;
    char *payload;

    for (size_t at = 0; at < length; at += piece) {
        piece   = (fuzz_slip(input) - 1) % FUZZ_PIECE_MAX + 1;
        piece   = ucs_min(piece, length - at);
        payload = fuzz_peer_packet(&packet, TORUS_PACKET_DATA, 0, piece);
        memcpy(payload, (char *)&fuzz_record + at, piece);
        size = (payload - (char *)&packet) + piece;
        fuzz_peer_raise(TORUS_NIC_EVENT_PACKETS, &packet, size, size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_input_t input      = {data, size};
    const fuzz_rank_t *rank = fuzz_peer_open(&input);

    while (input.left > 0) {
        if (fuzz_byte(&input) % 2) {
            fuzz_send_record(&input, fuzz_make_record(&input, rank));
        }

        fuzz_rank_act(&input);
    }

    fuzz_rank_close();
    return 0;
}
