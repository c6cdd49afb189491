// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The performance management agent: it reports the port's counters, to perfquery and to sysfs. They cannot be reset. */
#include <rdma/ib_pma.h>
#include "softib.h"

#define ANSWERS_WITHIN_A_SECOND 18 /* 4.096 µs times two to this power */

/* InfiniBand counts data in words of four bytes. */
static u64 words(const struct traffic *traffic)
{
	return atomic64_read(&traffic->bytes) / 4;
}

static u64 packets(const struct traffic *traffic)
{
	return atomic64_read(&traffic->packets);
}

/* A counter that is full stays full. */
static __be32 narrow(u64 count)
{
	return cpu_to_be32(min_t(u64, count, U32_MAX));
}

static void describe_agent(struct ib_class_port_info *info)
{
	info->base_version = 1;
	info->class_version = 1;
	info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF;
	ib_set_cpi_resp_time(info, ANSWERS_WITHIN_A_SECOND);
}

static void read_counters(struct softib *card, struct ib_pma_portcounters *counters)
{
	counters->port_select = 1;
	counters->symbol_error_counter = cpu_to_be16(symbol_errors);
	counters->link_downed_counter = card->times_down;
	counters->port_xmit_data = narrow(words(&card->sent));
	counters->port_rcv_data = narrow(words(&card->received));
	counters->port_xmit_packets = narrow(packets(&card->sent));
	counters->port_rcv_packets = narrow(packets(&card->received));
}

static void read_wide_counters(struct softib *card, struct ib_pma_portcounters_ext *counters)
{
	counters->port_select = 1;
	counters->port_xmit_data = cpu_to_be64(words(&card->sent));
	counters->port_rcv_data = cpu_to_be64(words(&card->received));
	counters->port_xmit_packets = cpu_to_be64(packets(&card->sent));
	counters->port_rcv_packets = cpu_to_be64(packets(&card->received));
}

u16 performance_agent_answer(struct softib *card, const struct ib_mad_hdr *request, void *reply)
{
	if (request->method != IB_MGMT_METHOD_GET)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD;
	switch (request->attr_id) {
	case IB_PMA_CLASS_PORT_INFO:
		describe_agent(reply);
		return 0;
	case IB_PMA_PORT_COUNTERS:
		read_counters(card, reply);
		return 0;
	case IB_PMA_PORT_COUNTERS_EXT:
		read_wide_counters(card, reply);
		return 0;
	default:
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
}
