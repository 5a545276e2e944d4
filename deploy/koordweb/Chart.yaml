apiVersion: v2
name: koordweb
description: The operator's console for Kubernetes clusters that run Koordinator
type: application
version: 0.3.0
appVersion: "0.3.0"
