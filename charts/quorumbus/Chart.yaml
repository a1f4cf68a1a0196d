apiVersion: v2
name: quorumbus
description: Workers for declarative M-of-N coordination of CloudEvents, on Kafka and Redis
type: application
version: 0.1.0
appVersion: "0.1.0"
