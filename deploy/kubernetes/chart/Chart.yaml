apiVersion: v2
name: purlin
description: GPU profile analysis for a cluster, with an agent on each node, workers and a gateway
type: application
version: 0.2.0
