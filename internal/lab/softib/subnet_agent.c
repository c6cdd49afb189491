// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The subnet management agent: it describes the port to a subnet manager, and takes what the manager assigns. */
#include "softib.h"

#define SPEEDS_UP_TO_QDR (IB_SPEED_SDR | IB_SPEED_DDR | IB_SPEED_QDR)
#define ONE_VIRTUAL_LANE 1
#define ANSWERS_WITHIN_A_SECOND 18 /* 4.096 µs times two to this power */
#define CLIENT_REREGISTER 0x80
#define SUBNET_TIMEOUT_BITS 0x1f
#define UNCHANGED 0 /* in a field that the manager writes */

/* PortInfo packs many of its fields two to a byte. */
#define PAIR(high, low) ((high) << 4 | (low))
#define HIGH(byte) ((byte) >> 4)
#define LOW(byte) ((byte) & 0xf)

static void describe_node(struct softib *card, struct ib_node_info *info)
{
	info->base_version = 1;
	info->class_version = 1;
	info->node_type = RDMA_NODE_IB_CA;
	info->num_ports = 1;
	info->local_port_num = 1;
	info->sys_guid = card->rxe.attr.sys_image_guid;
	info->node_guid = card->rxe.ib_dev.node_guid;
	info->port_guid = card->rxe.port.port_guid;
	info->partition_cap = cpu_to_be16(SOFTIB_PKEY_SLOTS);
}

static void describe_port(struct softib *card, struct ib_port_info *info)
{
	const struct ib_port_attr *port = port_of(card);

	/* What has no effect here reads back as the manager wrote it. */
	*info = card->assigned;
	info->local_port_num = 1;
	info->cap_mask = cpu_to_be32(port->port_cap_flags);
	info->guid_cap = SOFTIB_GID_SLOTS;
	info->resv_resptimevalue = ANSWERS_WITHIN_A_SECOND;

	info->gid_prefix = card->rxe.port.subnet_prefix;
	info->lid = cpu_to_be16(port->lid);
	info->sm_lid = cpu_to_be16(port->sm_lid);
	info->clientrereg_resv_subnetto = port->subnet_timeout;

	info->link_width_supported = IB_WIDTH_1X | IB_WIDTH_4X;
	info->link_width_enabled = IB_WIDTH_1X | IB_WIDTH_4X;
	info->link_width_active = active_width();
	info->linkspeed_portstate = PAIR(SPEEDS_UP_TO_QDR, port->state);
	info->linkspeedactive_enabled = PAIR(port->active_speed, SPEEDS_UP_TO_QDR);
	info->portphysstate_linkdown = PAIR(port->phys_state, IB_PORT_PHYS_STATE_POLLING);

	info->inittypereply_mtucap = PAIR(0, port->max_mtu);
	info->neighbormtu_mastersmsl = PAIR(port->active_mtu, port->sm_sl);
	info->vlcap_inittype = PAIR(ONE_VIRTUAL_LANE, 0);
	info->operationalvl_pei_peo_fpi_fpo = PAIR(ONE_VIRTUAL_LANE, 0);
}

/* A manager may take a port down, or one state further up. Only the link itself leads to INIT. */
static bool may_go_to(enum ib_port_state now, enum ib_port_state wanted)
{
	if (wanted == UNCHANGED || wanted == IB_PORT_DOWN)
		return true;
	return wanted > IB_PORT_INIT && (wanted == now || wanted == now + 1);
}

static void take_addresses(struct softib *card, const struct ib_port_info *info)
{
	struct ib_port_attr *port = port_of(card);

	if (card->rxe.port.subnet_prefix != info->gid_prefix) {
		card->rxe.port.subnet_prefix = info->gid_prefix;
		port_announce(card, IB_EVENT_GID_CHANGE);
	}
	if (port->lid != be16_to_cpu(info->lid)) {
		port->lid = be16_to_cpu(info->lid);
		port_announce(card, IB_EVENT_LID_CHANGE);
	}
	if (port->sm_lid != be16_to_cpu(info->sm_lid)) {
		port->sm_lid = be16_to_cpu(info->sm_lid);
		port_announce(card, IB_EVENT_SM_CHANGE);
	}
}

static u16 configure_port(struct softib *card, const struct ib_port_info *info)
{
	struct ib_port_attr *port = port_of(card);
	enum ib_port_state state = LOW(info->linkspeed_portstate);
	u8 physical_state = HIGH(info->portphysstate_linkdown);

	if (!may_go_to(port->state, state))
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	card->assigned = *info;
	port->sm_sl = LOW(info->neighbormtu_mastersmsl);
	port->subnet_timeout = info->clientrereg_resv_subnetto & SUBNET_TIMEOUT_BITS;
	take_addresses(card, info);

	if (state == IB_PORT_DOWN || physical_state != UNCHANGED) {
		link_retrain(card, physical_state == IB_PORT_PHYS_STATE_DISABLED);
	} else if (state != UNCHANGED && state != port->state) {
		port->state = state;
		if (state == IB_PORT_ACTIVE)
			port_announce(card, IB_EVENT_PORT_ACTIVE);
	}
	/* A new master asks for this, so that IPoIB and others join their groups again. */
	if (info->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		port_announce(card, IB_EVENT_CLIENT_REREGISTER);
	return 0;
}

static u16 answer_port_info(struct softib *card, const struct ib_smp *request, void *reply)
{
	u8 port_number = be32_to_cpu(request->attr_mod); /* 0 is the port that the request came in by */
	u16 status = 0;

	if (port_number > 1)
		status = IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	else if (request->method == IB_MGMT_METHOD_SET)
		status = configure_port(card, (const struct ib_port_info *)request->data);
	describe_port(card, reply);
	return status;
}

/* The keys are stored and reported. Nothing enforces them: rxe always sends the default one. */
static u16 answer_pkeys(struct softib *card, const struct ib_smp *request, void *reply)
{
	u16 block = be32_to_cpu(request->attr_mod);

	if (block != 0)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	if (request->method == IB_MGMT_METHOD_SET && memcmp(card->pkeys, request->data, sizeof(card->pkeys)) != 0) {
		memcpy(card->pkeys, request->data, sizeof(card->pkeys));
		port_announce(card, IB_EVENT_PKEY_CHANGE);
	}
	memcpy(reply, card->pkeys, sizeof(card->pkeys));
	return 0;
}

u16 subnet_agent_answer(struct softib *card, const struct ib_smp *request, void *reply)
{
	switch (request->attr_id) {
	case IB_SMP_ATTR_NODE_INFO:
		describe_node(card, reply);
		return 0;
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(reply, card->rxe.ib_dev.node_desc, IB_DEVICE_NODE_DESC_MAX);
		return 0;
	case IB_SMP_ATTR_GUID_INFO:
		if (request->attr_mod == 0)
			memcpy(reply, &card->rxe.port.port_guid, sizeof(card->rxe.port.port_guid));
		return 0;
	case IB_SMP_ATTR_PORT_INFO:
		return answer_port_info(card, request, reply);
	case IB_SMP_ATTR_PKEY_TABLE:
		return answer_pkeys(card, request, reply);
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
	case IB_SMP_ATTR_VL_ARB_TABLE:
		return 0; /* with one lane, both tables are all zeros */
	default:
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
}
