/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Any packets and refusals, from strangers and from a peer with the token. */

#include "peer.h"

#include <errno.h>

/* Leaves room in a packet for the acknowledgements. */
#define FUZZ_PAYLOAD_BITS 15

static fuzz_packet_t fuzz_packet;


static void fuzz_send_junk(fuzz_input_t *input)
{
    size_t length = fuzz_byte(input);

    fuzz_read(input, &fuzz_packet, length);
    fuzz_peer_raise(TORUS_NIC_EVENT_PACKETS, &fuzz_packet, length,
                    fuzz_byte(input));
}

static void fuzz_send_refusal(fuzz_input_t *input)
{
    torus_wire_header_t quote = fuzz_peer_heard();
    size_t length             = sizeof(quote) - fuzz_slip(input);

    fuzz_spoil(input, &quote, sizeof(quote));
    fuzz_peer_raise(TORUS_NIC_EVENT_REFUSED, &quote,
                    ucs_min(length, sizeof(quote)), 0);
}

/* Continues a stream of messages that consist of their own tag. */
static void fuzz_fill(char *payload, uint64_t offset, size_t length)
{
    static torus_tag_t
            tags[1 + ((1 << FUZZ_PAYLOAD_BITS) / sizeof(torus_tag_t))];

    for (size_t i = 0; (i < ucs_static_array_size(tags)) && (tags[i] == 0);
         ++i) {
        tags[i] = torus_tag(0, 1020);
    }

    memcpy(payload, (char *)tags + (offset % sizeof(*tags)), length);
}

static size_t fuzz_make_packet(fuzz_input_t *input)
{
    torus_wire_header_t *header = &fuzz_packet.header;
    torus_wire_ack_t *acks      = (torus_wire_ack_t *)fuzz_packet.body;
    uint8_t choice              = fuzz_byte(input);
    size_t length               = fuzz_size(input, FUZZ_PAYLOAD_BITS);
    char *payload;

    payload = fuzz_peer_packet(&fuzz_packet, choice % TORUS_PACKET_LAST,
                               (choice / TORUS_PACKET_LAST) %
                                       TORUS_NIC_MAX_PATHS,
                               length);
    fuzz_fill(payload, header->offset, length);
    fuzz_spoil(input, payload, length);

    header->offset += fuzz_slip(input);
    header->consumed += fuzz_slip(input);
    header->number += fuzz_slip(input);
    for (unsigned i = 0; i < header->ack_count; ++i) {
        acks[i].first += fuzz_slip(input);
        acks[i].last += fuzz_slip(input);
    }

    fuzz_spoil(input, &fuzz_packet, payload - (char *)header);
    return (payload - (char *)header) + length;
}

static void fuzz_send_packet(fuzz_input_t *input)
{
    size_t length = fuzz_make_packet(input);
    size_t cut    = length + fuzz_slip(input);

    fuzz_peer_raise(TORUS_NIC_EVENT_PACKETS, &fuzz_packet,
                    ucs_min(cut, sizeof(fuzz_packet)),
                    (uint16_t)(length + fuzz_slip(input)));
}

/* The short headers of a lossless NIC, several in one event. */
static void fuzz_send_sequels(fuzz_input_t *input)
{
    size_t payload = fuzz_byte(input), count = fuzz_byte(input) % 8;
    size_t size                 = sizeof(torus_wire_sequel_t) + payload;
    torus_wire_header_t *header = &fuzz_packet.header;
    char packets[8 * (sizeof(torus_wire_sequel_t) + UINT8_MAX)] = {0};

    for (size_t i = 0; i < count; ++i) {
        fuzz_peer_packet(&fuzz_packet, TORUS_PACKET_DATA, 0, payload);
        fuzz_fill(&packets[((i + 1) * size) - payload], header->offset,
                  payload);
        *(torus_wire_sequel_t *)&packets[i * size] = (torus_wire_sequel_t){
                (header->token * TORUS_WIRE_TAG_FACTOR) ^ header->source,
                header->offset + fuzz_slip(input)};
    }

    fuzz_spoil(input, packets, count * size);
    fuzz_peer_raise(TORUS_NIC_EVENT_PACKETS, packets, count * size,
                    (uint16_t)(size + fuzz_slip(input)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int errors[] = {0, -EAGAIN, -EMSGSIZE, -ENETUNREACH};
    fuzz_input_t input        = {data, size};

    fuzz_peer_open(&input);
    while (input.left > 0) {
        switch (fuzz_byte(&input) % 16) {
        case 0 ... 4:
            fuzz_send_packet(&input);
            break;
        case 5:
            fuzz_send_sequels(&input);
            break;
        case 6:
            fuzz_send_junk(&input);
            break;
        case 7:
            fuzz_send_refusal(&input);
            break;
        case 8:
            fuzz_peer_fail_sends(errors[fuzz_byte(&input) % 4]);
            break;
        default:
            fuzz_rank_act(&input);
        }
    }

    fuzz_rank_progress();
    fuzz_rank_close();
    return 0;
}
