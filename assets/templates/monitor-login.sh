# Written by rdma-setup. The file is there for as long as monitoring finds a fault.
case $- in
*i*) [ ! -r /run/rdma-setup-alarm ] || cat /run/rdma-setup-alarm ;;
esac
