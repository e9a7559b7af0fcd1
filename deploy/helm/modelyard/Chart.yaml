apiVersion: v2
name: modelyard
description: Quantize, deploy, test, rank and retire chat models on Kubernetes
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.28.0-0"
