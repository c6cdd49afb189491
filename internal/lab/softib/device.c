// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The device as the RDMA core sees it: rxe's operations, with those replaced that would show Ethernet. */
#include "softib.h"

static int (*rxe_create_qp)(struct ib_qp *qp, struct ib_qp_init_attr *wanted, struct ib_udata *user);

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *fixed)
{
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	fixed->pkey_tbl_len = SOFTIB_PKEY_SLOTS;
	fixed->gid_tbl_len = SOFTIB_GID_SLOTS;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attributes)
{
	*attributes = *port_of(softib_of(device));
	attributes->active_width = active_width();
	return 0;
}

static int query_gid(struct ib_device *device, u32 port, int slot, union ib_gid *gid)
{
	port_gid(softib_of(device), slot, gid);
	return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 slot, u16 *pkey)
{
	if (slot >= SOFTIB_PKEY_SLOTS)
		return -EINVAL;
	*pkey = be16_to_cpu(softib_of(device)->pkeys[slot]);
	return 0;
}

static void get_firmware(struct ib_device *device, char *version)
{
	strscpy(version, "simulated", IB_FW_VERSION_NAME_MAX);
}

/*
 * Queue pair 0 carries subnet management, which RoCE lacks. rxe is asked for queue pair 1 instead, which works
 * alike, and that is renumbered. The core asks for the real queue pair 1 afterwards.
 */
static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *wanted, struct ib_udata *user)
{
	struct softib *card = softib_of(qp->device);
	int error;

	if (wanted->qp_type != IB_QPT_SMI)
		return rxe_create_qp(qp, wanted, user);
	wanted->qp_type = IB_QPT_GSI;
	qp->qp_type = IB_QPT_GSI;
	error = rxe_create_qp(qp, wanted, user);
	if (error)
		return error;
	qp->qp_num = 0;
	card->qp0_index = card->rxe.port.qp_gsi_index;
	card->rxe.port.qp_gsi_index = 0;
	return 0;
}

static bool is_subnet_management(const struct ib_mad_hdr *request)
{
	return request->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED || request->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

/* Everything else, such as a response or a question about the manager itself, is for a program such as opensm. */
static bool is_for_an_agent(const struct ib_mad_hdr *request)
{
	if (request->method != IB_MGMT_METHOD_GET && request->method != IB_MGMT_METHOD_SET)
		return false;
	if (is_subnet_management(request))
		return request->attr_id != IB_SMP_ATTR_SM_INFO;
	return request->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

/* Answers a management datagram. */
static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *received, const struct ib_grh *grh,
		       const struct ib_mad *request, struct ib_mad *reply, size_t *reply_size, u16 *reply_pkey)
{
	struct softib *card = softib_of(device);
	const struct ib_mad_hdr *header = &request->mad_hdr;
	/* Both classes have their data at the same place. */
	u8 *data = reply->data + offsetof(struct ib_smp, data) - sizeof(*header);
	u16 status;

	if (!is_for_an_agent(header))
		return IB_MAD_RESULT_SUCCESS;
	*reply = *request;
	spin_lock_bh(&card->lock);
	if (is_subnet_management(header)) {
		memset(data, 0, IB_SMP_DATA_SIZE);
		status = subnet_agent_answer(card, (const struct ib_smp *)request, data);
	} else {
		memset(data, 0, IB_MGMT_DEVICE_DATA);
		status = performance_agent_answer(card, header, data);
	}
	spin_unlock_bh(&card->lock);

	reply->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	reply->mad_hdr.status = cpu_to_be16(status);
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		reply->mad_hdr.status |= IB_SMP_DIRECTION; /* it retraces the request's route */
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* The core calls this last, also when the real rdma_rxe is unloaded: that removes every device with its driver ID. */
static void dealloc_driver(struct ib_device *device)
{
	struct softib *card = softib_of(device);

	link_stop(card);
	cable_release(card);
	dev_set_drvdata(device->dev.parent, NULL);
	rxe_dealloc(device);
}

static void replace_operations(struct ib_device_ops *operations)
{
	rxe_create_qp = operations->create_qp;
	operations->create_qp = create_qp;
	operations->dealloc_driver = dealloc_driver;
	operations->get_dev_fw_str = get_firmware;
	operations->get_port_immutable = get_port_immutable;
	operations->process_mad = process_mad;
	operations->query_gid = query_gid;
	operations->query_pkey = query_pkey;
	operations->query_port = query_port;
	operations->get_link_layer = NULL; /* the default is InfiniBand */
	operations->enable_driver = NULL; /* it would copy the Ethernet interface's state to the port */
	operations->device_group = NULL; /* its file "parent" is how Soft-RoCE is recognised */
}

/* Registers the device that rxe has prepared, as an InfiniBand one. */
int softib_register_device(struct ib_device *device, const char *name, struct device *dma_device)
{
	struct softib *card = softib_of(device);
	struct ib_port_attr *port = port_of(card);

	replace_operations(&device->ops);
	strscpy(device->node_desc, "simulated InfiniBand card", sizeof(device->node_desc));
	card->rxe.attr.kernel_cap_flags &= ~IBK_ALLOW_USER_UNREG; /* "rdma link delete" cannot remove a card */
	card->rxe.attr.max_pkeys = SOFTIB_PKEY_SLOTS;
	card->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	port->pkey_tbl_len = SOFTIB_PKEY_SLOTS;
	port->gid_tbl_len = SOFTIB_GID_SLOTS;
	port->active_speed = IB_SPEED_QDR;
	port->port_cap_flags |= IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_CLIENT_REG_SUP;
	return ib_register_device(device, name, dma_device);
}
