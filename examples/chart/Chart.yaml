apiVersion: v2
name: shop
description: A small chart to try `-f` on
version: 0.1.0
